"""Import libSBML, and build the error for a feature of SBML that an ODE system cannot express."""

from core.errors import InputError, require_extra

with require_extra("sbml", "An SBML or Antimony model"):
    import libsbml

__all__ = ["MAX_NESTING_DEPTH", "libsbml", "make_unsupported_feature_error"]

MAX_NESTING_DEPTH = 200  # libSBML and Antimony both parse recursively, and crash on much deeper input.


def make_unsupported_feature_error(features: str) -> InputError:
    """Build the error for a model that has `features`, a noun phrase such as "algebraic rules"."""
    return InputError(
        f"The model has {features}, which Operator Lab does not support. "
        "Rewrite it with only reactions, rate rules, assignment rules and events."
    )
