"""Look up the elements of an SBML model by id."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from core.errors import InputError
from core.systems.ode.sbml.formulas import list_ids
from core.systems.ode.sbml.library import libsbml, make_unsupported_feature_error


class Participation(NamedTuple):
    """The role of a species in one reaction: `reference` lists it as a product or as a reactant."""

    reaction_id: str
    reference: libsbml.SpeciesReference
    is_product: bool


class ModelIndex:
    """The elements of an SBML model by id, and the queries that translation makes of them.

    Attributes:
        model: The model.
        is_level_1: Whether it is of SBML Level 1.
        species, compartments, parameters, reactions, function_definitions: Those elements, by id.
        participations: The reactions that each species takes part in, by species id.
        species_references: The reactants and products that have ids of their own, by id.
        assignment_rules, rate_rules, initial_assignments: The math of each, by the id that it sets.
        event_target_ids: The ids that an event assigns to.
        output_ids: The species, followed by every other id that a rule or an event sets.
        value_ids: Every id that a formula may use.

    Raises:
        InputError: If the model has algebraic rules or fast reactions, an id has two rules, or a reaction uses an
            undefined species.
    """

    def __init__(self, model: libsbml.Model) -> None:
        self.model = model
        self.is_level_1 = model.getLevel() == 1
        self.species = _index_by_id(model.getListOfSpecies())
        self.compartments = _index_by_id(model.getListOfCompartments())
        self.parameters = _index_by_id(model.getListOfParameters())
        self.reactions = _index_by_id(model.getListOfReactions())
        self.function_definitions = _index_by_id(model.getListOfFunctionDefinitions())

        self.participations = _index_participations(self.reactions)
        self.species_references = _index_species_references(self.participations)

        rules = [rule for rule in model.getListOfRules() if rule.isSetMath()]
        _validate_features(rules, self.reactions.values())
        self.assignment_rules = {rule.getVariable(): rule.getMath() for rule in rules if rule.isAssignment()}
        self.rate_rules = {rule.getVariable(): rule.getMath() for rule in rules if rule.isRate()}

        assignments = [assignment for assignment in model.getListOfInitialAssignments() if assignment.isSetMath()]
        self.initial_assignments = {assignment.getSymbol(): assignment.getMath() for assignment in assignments}

        event_target_ids: list[str] = []
        for event in model.getListOfEvents():
            event_target_ids.extend(read_event_assignments(event))
        self.event_target_ids = set(event_target_ids)

        rule_ids = [rule.getVariable() for rule in rules]
        self.output_ids = list(dict.fromkeys([*self.species, *rule_ids, *event_target_ids]))
        self.value_ids = {
            *self.species,
            *self.compartments,
            *self.parameters,
            *self.reactions,
            *self.species_references,
        }

        if len(self.assignment_rules.keys() | self.rate_rules.keys()) < len(rules):
            raise InputError("The model has two rules for one quantity.")

        undefined_species = self.participations.keys() - self.species.keys()
        if undefined_species:
            raise InputError(f"A reaction uses the species {min(undefined_species)}, which the model does not define.")

    def may_vary(self, sbml_id: str) -> bool:
        """Return whether the value of `sbml_id` can depend on the time."""
        groups = (self.assignment_rules, self.rate_rules, self.event_target_ids, self.reactions, self.species)
        return any(sbml_id in group for group in groups)

    def is_stored_as_amount(self, sbml_id: str) -> bool:
        """Return whether `sbml_id` is a concentration that has no rule, in a compartment whose size varies."""
        if sbml_id in self.assignment_rules or sbml_id in self.rate_rules:
            return False

        compartment_id = self.find_concentration_compartment(sbml_id)
        return compartment_id is not None and self.may_vary(compartment_id)

    def is_changed_by_reactions(self, sbml_id: str) -> bool:
        """Return whether `sbml_id` is a reactant or product that is neither constant nor a boundary condition."""
        if sbml_id not in self.participations:
            return False

        species = self.species[sbml_id]
        return not species.getBoundaryCondition() and not species.getConstant()

    def find_concentration_compartment(self, sbml_id: str) -> str | None:
        """Return the id of the compartment of a species that denotes a concentration, and None for any other id."""
        species = self.species.get(sbml_id)
        if species is None or species.getHasOnlySubstanceUnits():
            return None

        compartment_id = species.getCompartment()
        compartment = self.compartments.get(compartment_id)
        is_zero_dimensional = compartment is not None and compartment.getSpatialDimensionsAsDouble() == 0
        if is_zero_dimensional and not self._has_size(compartment_id):
            return None
        return compartment_id

    def find_jumping_ids(self, assigned_ids: Iterable[str]) -> set[str]:
        """Return `assigned_ids`, and the ids whose values follow them through assignment rules or dilution."""
        jumping_ids = set(assigned_ids)
        pending_ids = list(jumping_ids)
        while pending_ids:
            new_ids = self._dependent_ids.get(pending_ids.pop(), set()) - jumping_ids
            jumping_ids.update(new_ids)
            pending_ids.extend(new_ids)
        return jumping_ids

    @cached_property
    def _dependent_ids(self) -> dict[str, set[str]]:
        """For each id, the ids whose assignment rules use it, and the concentrations in it if it is a compartment."""
        dependent_ids: dict[str, set[str]] = {}
        for sbml_id, rule in self.assignment_rules.items():
            for used_id in list_ids(rule):
                dependent_ids.setdefault(used_id, set()).add(sbml_id)

        for species_id in self.species:
            compartment_id = self.find_concentration_compartment(species_id)
            if compartment_id is not None and species_id not in self.assignment_rules:
                dependent_ids.setdefault(compartment_id, set()).add(species_id)
        return dependent_ids

    def _has_size(self, compartment_id: str) -> bool:
        is_assigned = compartment_id in self.initial_assignments or compartment_id in self.assignment_rules
        return is_assigned or self.compartments[compartment_id].isSetSize()


def read_event_assignments(event: libsbml.Event) -> dict[str, libsbml.ASTNode]:
    """Return the math of each assignment of `event` that has any, by the id that it sets."""
    assignments = [assignment for assignment in event.getListOfEventAssignments() if assignment.isSetMath()]
    math_by_id = {assignment.getVariable(): assignment.getMath() for assignment in assignments}
    if len(math_by_id) < len(assignments):
        raise InputError("An event has two assignments to one quantity.")
    return math_by_id


def _validate_features(rules: Iterable[libsbml.Rule], reactions: Iterable[libsbml.Reaction]) -> None:
    is_present_by_feature = {
        "algebraic rules": any(rule.isAlgebraic() for rule in rules),
        "fast reactions": any(reaction.getFast() for reaction in reactions),
    }
    unsupported_features = [feature for feature, is_present in is_present_by_feature.items() if is_present]
    if unsupported_features:
        raise make_unsupported_feature_error(" and ".join(unsupported_features))


def _index_by_id(elements: Iterable[libsbml.SBase]) -> dict[str, libsbml.SBase]:
    return {element.getId(): element for element in elements}


def _index_participations(reactions: dict[str, libsbml.Reaction]) -> dict[str, list[Participation]]:
    participations: dict[str, list[Participation]] = {}
    for reaction_id, reaction in reactions.items():
        reactants = [Participation(reaction_id, entry, is_product=False) for entry in reaction.getListOfReactants()]
        products = [Participation(reaction_id, entry, is_product=True) for entry in reaction.getListOfProducts()]
        for participation in reactants + products:
            participations.setdefault(participation.reference.getSpecies(), []).append(participation)
    return participations


def _index_species_references(participations: dict[str, list[Participation]]) -> dict[str, libsbml.SpeciesReference]:
    references: list[libsbml.SpeciesReference] = []
    for species_participations in participations.values():
        references.extend(participation.reference for participation in species_participations)
    return _index_by_id(reference for reference in references if reference.isSetId())
