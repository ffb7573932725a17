"""Find the parameters that are named like a setting, such as `tmax` or `dt`, and that nothing uses."""

from core.systems.ode.declarations import parse_declarations
from core.systems.ode.system import ODESystem

START_NAMES = ("t0", "ti", "tstart", "tmin", "tbegin", "tinit", "tinitial", "starttime", "timestart")
END_NAMES = ("tend", "tf", "tmax", "tfinal", "tstop", "tspan", "endtime", "stoptime", "finaltime", "maxtime", "timeend")
STEP_NAMES = ("dt", "timestep", "stepsize", "maxstep", "steps", "nsteps", "rtol", "atol", "reltol", "abstol", "tol")
POINT_NAMES = ("points", "npoints", "numpoints")

# By name, in lowercase and without underscores.
ADVICE_BY_NAME = {
    **dict.fromkeys(START_NAMES, "to start there, write the initial values as x({name}) = ..."),
    **dict.fromkeys(END_NAMES, "to end there, write t_end = {name}."),
    **dict.fromkeys(STEP_NAMES, "the solver chooses its own steps and tolerances."),
    **dict.fromkeys(POINT_NAMES, "the number of points is a setting of the command or the page."),
    "nmseoffset": "the setting is spelled nmse_offset.",
}


def describe_ignored_settings(system: ODESystem) -> list[str]:
    """Return a message for each unused parameter of `system` whose name suggests that it is meant as a setting."""
    keys_by_name = {name: name.lower().replace("_", "") for name in system.parameters}
    suspect_names = [name for name, key in keys_by_name.items() if key in ADVICE_BY_NAME]
    if not suspect_names:
        return []

    declarations = parse_declarations(system.text, is_stored=True)
    used_names = set(declarations.output_line_numbers)
    for statement in declarations.list_statements():
        for formula in statement.list_formulas():
            used_names.update(name.partition("(")[0] for name in formula.variable_names)

    messages = []
    for name in suspect_names:
        if name not in used_names:
            advice = ADVICE_BY_NAME[keys_by_name[name]].format(name=name)
            line_number = declarations.definitions[name].line_number
            messages.append(
                f"Line {line_number}: {name} has no effect, because it is no setting and is unused; {advice}"
            )
    return messages
