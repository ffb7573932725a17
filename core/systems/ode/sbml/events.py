"""Translate the events of an SBML model to `when` statements.

The options of an event map one to one. What remains is that a jump in a compartment's size conserves the amounts in it,
and that a concentration is assigned in the size that its compartment has just before the event is executed.
"""

from collections.abc import Mapping

from core.errors import InputError
from core.systems.ode.sbml.fragments import Fragment, join_operands, make_literal
from core.systems.ode.sbml.library import libsbml
from core.systems.ode.sbml.model_index import ModelIndex, read_event_assignments
from core.systems.ode.sbml.quantities import QuantityTranslator

HIGHEST_PRIORITY = make_literal(1e308)


def translate_event(event: libsbml.Event, quantities: QuantityTranslator) -> list[str]:
    """Return the statements of `event`, which are none if it has no trigger or no assignment.

    Args:
        event: An event of the model.
        quantities: The translator of the model's ids, to which helper variables are added.

    Raises:
        InputError: If the event assigns to an id that it may not, or one of its formulas is invalid.
    """
    assignments = read_event_assignments(event)
    trigger = event.getTrigger()
    if not assignments or trigger is None or not trigger.isSetMath():
        return []

    index = quantities.index
    for sbml_id in assignments:
        if sbml_id in index.assignment_rules or sbml_id in index.reactions:
            raise InputError(f"An event assigns to {sbml_id}, which is a reaction or has an assignment rule.")

    condition = quantities.translate_math(trigger.getMath())
    options = _translate_options(event, quantities)
    values = {sbml_id: quantities.translate_math(node) for sbml_id, node in assignments.items()}
    updates = _Jump(values, quantities).translate_updates()

    reads_compartment_size = list(updates.values()) != list(values.values())
    if reads_compartment_size and event.getUseValuesFromTriggerTime() and _may_resize_while_pending(index, options):
        return _translate_in_two_stages(event, condition, options, values, quantities)
    return [_format_statement(condition, options, updates, comment=event.getId())]


def _translate_options(event: libsbml.Event, quantities: QuantityTranslator) -> dict[str, str]:
    """Return the options of `event` that differ from the defaults of `when`."""
    options = {}
    for name, element in (("delay", event.getDelay()), ("priority", event.getPriority())):
        if element is not None and element.isSetMath():
            options[name] = quantities.translate_math(element.getMath()).format_operand()

    if not event.getTrigger().getInitialValue():
        options["at_start"] = "true"
    if not event.getTrigger().getPersistent():
        options["persistent"] = "false"
    if not event.getUseValuesFromTriggerTime():
        options["values_from"] = "execution"
    return options


def _may_resize_while_pending(index: ModelIndex, options: Mapping[str, str]) -> bool:
    """Return whether a compartment's size can change between the trigger time and the execution of an event."""
    if "delay" in options:
        return True

    jumping_ids = index.find_jumping_ids(index.event_target_ids)
    return index.model.getNumEvents() > 1 and not jumping_ids.isdisjoint(index.compartments)


def _translate_in_two_stages(
    event: libsbml.Event,
    condition: Fragment,
    options: Mapping[str, str],
    values: Mapping[str, Fragment],
    quantities: QuantityTranslator,
) -> list[str]:
    """Translate an event that combines `values` from its trigger time with sizes from its execution time.

    The first statement stores the values in helper variables. The second follows it before any other event can, and
    assigns them.
    """
    stored_values = {sbml_id: quantities.add_variable(f"{sbml_id}_assigned") for sbml_id in values}
    is_due = quantities.add_variable(f"{event.getId() or 'event'}_is_due")

    first_updates = {stored_values[sbml_id].text: value for sbml_id, value in values.items()}
    first_updates[is_due.text] = make_literal(1)

    second_updates = _Jump(stored_values, quantities).translate_updates()
    second_updates[is_due.text] = make_literal(0)

    return [
        _format_statement(condition, options, first_updates, comment=event.getId()),
        _format_statement(is_due, {"priority": HIGHEST_PRIORITY.text}, second_updates, comment=event.getId()),
    ]


def _format_statement(
    condition: Fragment, options: Mapping[str, str], updates: Mapping[str, Fragment], *, comment: str
) -> str:
    statement = f"when {condition.text}"
    if options:
        statement += " with " + ", ".join(f"{name} = {value}" for name, value in options.items())

    statement += ": " + ", ".join(f"{name} = {value.format_operand()}" for name, value in updates.items())
    return f"{statement}  # {comment}" if comment else statement


class _Jump:
    """The effect of assigning `values`, by id, at one instant. Every fragment is in terms of the values before it."""

    def __init__(self, values: Mapping[str, Fragment], quantities: QuantityTranslator) -> None:
        self.values = values
        self.quantities = quantities
        self.index = quantities.index
        self.jumping_ids = self.index.find_jumping_ids(values)

    def translate_updates(self) -> dict[str, Fragment]:
        """Return the new value of each variable of the equations file that jumps, by name."""
        concentration_ids = [sbml_id for sbml_id in self.index.rate_rules if self._is_diluted(sbml_id)]

        updates = {}
        for sbml_id in dict.fromkeys([*self.values, *concentration_ids]):
            if self.index.is_stored_as_amount(sbml_id):
                updates[self.quantities.reference_amount(sbml_id).text] = self._translate_new_amount(sbml_id)
            else:
                updates[self.quantities.reference_id(sbml_id).text] = self._translate_new_value(sbml_id)
        return updates

    def _is_diluted(self, sbml_id: str) -> bool:
        """Return whether `sbml_id` is a concentration in a compartment whose size jumps."""
        return self.index.find_concentration_compartment(sbml_id) in self.jumping_ids

    def _translate_new_value(self, sbml_id: str) -> Fragment:
        if sbml_id not in self.jumping_ids:
            return self.quantities.reference_id(sbml_id)

        if sbml_id in self.index.assignment_rules:
            rule = self.index.assignment_rules[sbml_id]
            return self.quantities.translate_math(rule, resolve_id=self._translate_new_value)

        if self._is_diluted(sbml_id):
            new_size = self._translate_new_value(self.index.species[sbml_id].getCompartment())
            return join_operands("/", [self._translate_new_amount(sbml_id), new_size])
        return self.values[sbml_id]

    def _translate_new_amount(self, species_id: str) -> Fragment:
        concentration = self.values.get(species_id) or self.quantities.reference_id(species_id)
        size = self.quantities.reference_id(self.index.species[species_id].getCompartment())
        return join_operands("*", [concentration, size])
