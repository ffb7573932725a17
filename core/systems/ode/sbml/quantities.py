"""Translate the species, compartments, parameters and reactions of an SBML model to statements of an equations file.

A species denotes its concentration, unless it has only substance units. Reactions change amounts, so in a compartment
whose size varies the amount is the state, and the concentration is derived from it.
"""

import math
import re
from collections import deque
from collections.abc import Callable, Mapping

from core.errors import InputError
from core.systems.language.functions import FUNCTIONS
from core.systems.language.statements import TIME_NAME, format_initial_name
from core.systems.ode.declarations import OPTION_NAMES
from core.systems.ode.sbml.formulas import FormulaTranslator
from core.systems.ode.sbml.fragments import Fragment, Precedence, join_operands, make_literal
from core.systems.ode.sbml.library import libsbml, make_unsupported_feature_error
from core.systems.ode.sbml.model_index import ModelIndex

RESERVED_NAMES = (TIME_NAME, *OPTION_NAMES)
SBML_ID_PATTERN = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class QuantityTranslator:
    """Emits the statements that define the ids of one model.

    An id is defined only once something refers to it, so an unused quantity needs no value.

    Attributes:
        index: The model.
        derivative_lines, definition_lines, parameter_lines, initial_condition_lines: The sections of the file. They
            are complete after `define_referenced_ids`.
    """

    def __init__(self, index: ModelIndex) -> None:
        self.index = index

        self.used_names = {*index.value_ids, *RESERVED_NAMES}
        self.names_by_id: dict[str, str] = {}
        self.amount_names_by_id: dict[str, str] = {}
        self.pending_ids: deque[str] = deque()

        self.derivative_lines: list[str] = []
        self.definition_lines: list[str] = []
        self.parameter_lines: list[str] = []
        self.initial_condition_lines: list[str] = []

    def reference_id(self, sbml_id: str, *, at_start: bool = False) -> Fragment:
        """Return the name of `sbml_id`, or of its value at t = 0. The first reference queues its definition."""
        if sbml_id not in self.index.value_ids or not SBML_ID_PATTERN.fullmatch(sbml_id):
            raise InputError(f"The model uses {sbml_id!r}, which it does not define.")

        if sbml_id not in self.names_by_id:
            self.names_by_id[sbml_id] = self._allocate_name(sbml_id) if sbml_id in RESERVED_NAMES else sbml_id
            self.pending_ids.append(sbml_id)

        name = self.names_by_id[sbml_id]
        if at_start and self.index.may_vary(sbml_id):
            return self._reference_initial_value(name)
        return Fragment(name)

    def reference_amount(self, species_id: str) -> Fragment:
        """Return the name of the variable that holds the amount of a species that `is_stored_as_amount`."""
        if species_id not in self.amount_names_by_id:
            self.amount_names_by_id[species_id] = self._allocate_name(f"{species_id}_amount")
        return Fragment(self.amount_names_by_id[species_id])

    def add_variable(self, name: str) -> Fragment:
        """Define a variable that starts at 0 for events to assign, and return its name: `name`, if that is unused."""
        name = self._allocate_name(name)
        self._emit_quantity(name, make_literal(0), derivative=None)
        return Fragment(name)

    def define_referenced_ids(self) -> None:
        """Emit the statements of every id that has been referenced, and of the ids that those refer to."""
        while self.pending_ids:
            self._define_id(self.pending_ids.popleft())

    def translate_math(
        self,
        node: libsbml.ASTNode,
        *,
        at_start: bool = False,
        local_names: Mapping[str, str] | None = None,
        resolve_id: Callable[[str], Fragment] | None = None,
    ) -> Fragment:
        """Translate a formula.

        Args:
            node: The root of the formula.
            at_start: Whether to take its value at the start time.
            local_names: The names of a kinetic law's local parameters, by id.
            resolve_id: Returns the value to use for an id, in place of its name.
        """
        local_names = local_names or {}

        def resolve_name(sbml_id: str) -> Fragment:
            if sbml_id in local_names:
                return Fragment(local_names[sbml_id])
            return self.reference_id(sbml_id, at_start=at_start)

        def resolve_rate_of(sbml_id: str) -> Fragment:
            if sbml_id in local_names:
                return make_literal(0)

            rate_name = self._allocate_name(f"{sbml_id}_rate")
            self._emit_definition(rate_name, self._translate_derivative(sbml_id))
            return self._reference_initial_value(rate_name) if at_start else Fragment(rate_name)

        translator = FormulaTranslator(
            function_definitions=self.index.function_definitions,
            resolve_id=resolve_id or resolve_name,
            resolve_rate_of=resolve_rate_of,
            time=Fragment(format_initial_name(TIME_NAME) if at_start else TIME_NAME),
            level_1_ids={*self.index.value_ids, *local_names} if self.index.is_level_1 else (),
        )
        return translator.translate_node(node)

    def _allocate_name(self, name: str) -> str:
        """Reserve `name`, with underscores appended until it is unused."""
        while name in self.used_names:
            name += "_"
        self.used_names.add(name)
        return name

    def _reference_initial_value(self, name: str) -> Fragment:
        if name not in FUNCTIONS:
            return Fragment(format_initial_name(name))

        # For a quantity named exp, exp(0) would parse as a call.
        alias = self._allocate_name(name)
        self._emit_definition(alias, Fragment(name))
        return Fragment(format_initial_name(alias))

    def _emit_definition(self, name: str, value: Fragment) -> None:
        self.definition_lines.append(f"{name} = {value.format_operand()}")

    def _emit_quantity(self, name: str, initial_value: Fragment, derivative: Fragment | None) -> None:
        """Emit a state, or a parameter if `derivative` is None."""
        if derivative is None:
            self.parameter_lines.append(f"{name} = {initial_value.format_operand()}")
        else:
            self.derivative_lines.append(f"d{name}/dt = {derivative.format_operand()}")
            self.initial_condition_lines.append(f"{format_initial_name(name)} = {initial_value.format_operand()}")

    def _define_id(self, sbml_id: str) -> None:
        index = self.index
        name = self.names_by_id[sbml_id]

        if sbml_id in index.assignment_rules:
            self._emit_definition(name, self.translate_math(index.assignment_rules[sbml_id]))
        elif sbml_id in index.reactions:
            self._emit_definition(name, self._translate_kinetic_law(sbml_id))
        elif index.is_stored_as_amount(sbml_id):
            self._define_species_by_amount(sbml_id)
        else:
            initial_value = self._translate_initial_value(sbml_id)
            is_state = sbml_id in index.rate_rules or index.is_changed_by_reactions(sbml_id)
            derivative = self._translate_derivative(sbml_id) if is_state else None
            self._emit_quantity(name, initial_value, derivative)

    def _define_species_by_amount(self, species_id: str) -> None:
        amount = self.reference_amount(species_id)
        size = self.reference_id(self.index.species[species_id].getCompartment())
        concentration = join_operands("/", [amount, size])
        self._emit_definition(self.names_by_id[species_id], concentration)

        initial_amount = self._translate_initial_value(species_id, as_amount=True)
        self._emit_quantity(amount.text, initial_amount, self._translate_net_production(species_id))

    def _translate_kinetic_law(self, reaction_id: str) -> Fragment:
        law = self.index.reactions[reaction_id].getKineticLaw()
        if law is None or not law.isSetMath():
            if self.index.model.isPackageEnabled("fbc"):
                raise make_unsupported_feature_error("flux balance constraints (package fbc) in place of kinetic laws")
            raise InputError(f"The reaction {reaction_id} has no kinetic law; give it one.")

        local_names = {}
        for parameter_index in range(law.getNumParameters()):
            parameter = law.getParameter(parameter_index)
            name = self._allocate_name(f"{reaction_id}_{parameter.getId()}")
            local_names[parameter.getId()] = name
            if parameter.isSetValue():  # If the law uses one that has no value, the parser reports an unknown name.
                self._emit_quantity(name, make_literal(parameter.getValue()), derivative=None)

        return self.translate_math(law.getMath(), local_names=local_names)

    def _translate_derivative(self, sbml_id: str) -> Fragment:
        """Return the time derivative of `sbml_id`. For a concentration c = n / V it is (dn/dt - c dV/dt) / V."""
        index = self.index
        if sbml_id in index.rate_rules:
            return self.translate_math(index.rate_rules[sbml_id])
        if sbml_id in index.assignment_rules or sbml_id in index.reactions:
            raise make_unsupported_feature_error(f"a rateOf of {sbml_id}, which has no rate rule")

        numerator = self._translate_net_production(sbml_id) or make_literal(0)
        compartment_id = index.find_concentration_compartment(sbml_id)
        if not compartment_id:
            return numerator

        if index.may_vary(compartment_id):
            dilution = join_operands("*", [self.reference_id(sbml_id), self._translate_derivative(compartment_id)])
            numerator = join_operands(" - ", [numerator, dilution])
        return join_operands("/", [numerator, self.reference_id(compartment_id)])

    def _translate_net_production(self, sbml_id: str) -> Fragment | None:
        """Return the rate at which reactions change the amount of a species, or None if no reaction does."""
        if not self.index.is_changed_by_reactions(sbml_id):
            return None

        signed_terms: list[str] = []
        for participation in self.index.participations[sbml_id]:
            stoichiometry = self._translate_stoichiometry(participation.reference).format_operand(Precedence.ATOM)
            term = self.reference_id(participation.reaction_id).text
            if stoichiometry != "1":
                term = f"{stoichiometry}*{term}"

            if signed_terms:
                sign = " + " if participation.is_product else " - "
            else:
                sign = "" if participation.is_product else "-"
            signed_terms.append(sign + term)
        total = Fragment("".join(signed_terms), Precedence.SUM)

        factor_id = self.index.species[sbml_id].getConversionFactor() or self.index.model.getConversionFactor()
        if factor_id:
            return join_operands("*", [self.reference_id(factor_id), total])
        return total

    def _translate_stoichiometry(self, reference: libsbml.SpeciesReference) -> Fragment:
        if reference.isSetStoichiometryMath():
            return self.translate_math(reference.getStoichiometryMath().getMath())

        reference_id = reference.getId()
        if reference_id and (self.index.may_vary(reference_id) or reference_id in self.index.initial_assignments):
            return self.reference_id(reference_id)

        value = reference.getStoichiometry() / reference.getDenominator()
        return _make_declared_literal(reference, value, is_set=not math.isnan(value))

    def _translate_initial_value(self, sbml_id: str, *, as_amount: bool = False) -> Fragment:
        """Return the value of `sbml_id` at t = 0. With `as_amount`, a concentration is converted to an amount."""
        species = self.index.species.get(sbml_id)
        denotes_amount = not self.index.find_concentration_compartment(sbml_id)

        if sbml_id in self.index.initial_assignments:
            value = self.translate_math(self.index.initial_assignments[sbml_id], at_start=True)
            value_is_amount = denotes_amount
        elif species is not None:
            value = _read_species_initial_value(species)
            value_is_amount = species.isSetInitialAmount()
        else:
            return _read_declared_value(self.index, sbml_id)

        result_is_amount = denotes_amount or as_amount
        if species is None or value_is_amount == result_is_amount:
            return value

        initial_size = self.reference_id(species.getCompartment(), at_start=True)
        return join_operands("*" if result_is_amount else "/", [value, initial_size])


def _read_species_initial_value(species: libsbml.Species) -> Fragment:
    """Return the initial amount of `species` if it declares one, and otherwise its initial concentration."""
    if species.isSetInitialAmount():
        return make_literal(species.getInitialAmount())
    is_set = species.isSetInitialConcentration()
    return _make_declared_literal(species, species.getInitialConcentration(), is_set=is_set)


def _read_declared_value(index: ModelIndex, sbml_id: str) -> Fragment:
    """Return the size of a compartment, the value of a parameter, or the stoichiometry of a species reference."""
    if sbml_id in index.compartments:
        compartment = index.compartments[sbml_id]
        is_set = compartment.isSetSize() or compartment.getLevel() == 1  # Level 1 has a default size.
        return _make_declared_literal(compartment, compartment.getSize(), is_set=is_set)

    if sbml_id in index.parameters:
        parameter = index.parameters[sbml_id]
        return _make_declared_literal(parameter, parameter.getValue(), is_set=parameter.isSetValue())

    reference = index.species_references[sbml_id]
    stoichiometry = reference.getStoichiometry()
    return _make_declared_literal(reference, stoichiometry, is_set=not math.isnan(stoichiometry))


def _make_declared_literal(element: libsbml.SBase, value: float, *, is_set: bool) -> Fragment:
    """Return the fragment of `value`, or raise an `InputError` that names `element` if it declares none."""
    if not is_set:
        description = element.getId() or f"stoichiometry of {element.getSpecies()}"
        raise InputError(f"The {element.getElementName()} {description} has no initial value; give it one.")
    return make_literal(value)
