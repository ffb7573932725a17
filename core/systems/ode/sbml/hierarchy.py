"""Flatten a hierarchical model, which uses SBML's package comp, to a single model.

libSBML opens any path that a document names. So this module reads the external files itself, and libSBML flattens only
documents that have no external references.
"""

import graphlib
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from core.errors import InputError
from core.systems.ode.sbml.documents import list_errors, read_sbml
from core.systems.ode.sbml.library import MAX_NESTING_DEPTH, libsbml
from core.systems.ode.sbml.xml_filter import HIERARCHY_PACKAGE

MAX_FLATTENED_ELEMENT_COUNT = 200_000  # Submodels that are nested multiply the size of a model.
MAX_EXTERNAL_READ_COUNT = 100

FLATTENING_OPTIONS = {
    "flatten comp": True,
    "performValidation": False,  # It takes ten times as long as the flattening.
    "abortIfUnflattenable": "none",  # The other packages are optional or unused.
}


def flatten_document(document: libsbml.SBMLDocument) -> None:
    """Replace the model of `document` with its flattened form, if it has submodels. No file is opened.

    Raises:
        InputError: If a submodel is external, undefined or circular, or the result would be too large.
    """
    if not _list_submodels(document.getModel()):
        return

    plugin = document.getPlugin(HIERARCHY_PACKAGE)
    if plugin.getNumExternalModelDefinitions():
        source = plugin.getExternalModelDefinition(0).getSource()
        raise InputError(
            f"The model has a submodel in another file, {source!r}, which an uploaded model cannot read; "
            "flatten the model first, or give its path to a command."
        )
    _validate_submodels(document)

    properties = libsbml.ConversionProperties()
    for name, value in FLATTENING_OPTIONS.items():
        properties.addOption(name, value)

    status = document.convert(properties)

    # libSBML logs a reference that it cannot resolve, but reports success. A message's last line has the details.
    reasons = [error.getMessage().strip().splitlines()[-1].strip() for error in list_errors(document)]
    if reasons or status != libsbml.LIBSBML_OPERATION_SUCCESS:
        raise InputError(" ".join(["The submodels cannot be flattened.", *reasons[:1]]))


def embed_external_models(sbml: str, directory: Path, read_text: Callable[[Path], str]) -> str:
    """Return `sbml` with each model that it takes from another file copied in as a model definition.

    Args:
        sbml: The text of an SBML file.
        directory: The directory of that file. Only files in it or below it are read, and no URL is fetched.
        read_text: Reads and decodes a file.

    Raises:
        InputError: If a file is elsewhere, missing or invalid, or the references are circular.
    """
    if "externalModelDefinition" not in sbml:
        return sbml

    document = read_sbml(sbml)
    _ModelEmbedder(directory.resolve(), read_text).embed_models(document, directory)
    return libsbml.writeSBMLToString(document)


class _ModelEmbedder:
    """Replaces external model definitions with copies of the models, which it reads from below `root_directory`."""

    def __init__(self, root_directory: Path, read_text: Callable[[Path], str]) -> None:
        self.root_directory = root_directory
        self.read_text = read_text
        self.read_count = 0

    def embed_models(self, document: libsbml.SBMLDocument, directory: Path) -> None:
        """Replace the external model definitions of `document`, whose file is in `directory`."""
        plugin = document.getPlugin(HIERARCHY_PACKAGE)
        while plugin is not None and plugin.getNumExternalModelDefinitions():
            reference = plugin.removeExternalModelDefinition(0)
            source_document = self._read_source(reference.getSource(), directory)
            _copy_models(source_document, document, reference)

    def _read_source(self, source: str, directory: Path) -> libsbml.SBMLDocument:
        self.read_count += 1
        if self.read_count > MAX_EXTERNAL_READ_COUNT:
            raise InputError(
                f"The references to other files are circular, or number over {MAX_EXTERNAL_READ_COUNT}; see {source!r}."
            )

        relative_path = unquote(source.removeprefix("file:"))
        is_relative = not any(character in relative_path for character in ":\\\0") and not relative_path.startswith("/")
        path = (directory / relative_path).resolve() if is_relative else None
        if path is None or not path.is_relative_to(self.root_directory) or not path.is_file():
            raise InputError(
                f"The submodel source {source!r} is not a file in the model's directory; "
                "copy it there, and refer to it by a relative path."
            )

        try:
            document = read_sbml(self.read_text(path))
        except InputError as error:
            raise error.add_prefix(f"{source}: ") from None
        self.embed_models(document, path.parent)
        return document


def _copy_models(
    source: libsbml.SBMLDocument, target: libsbml.SBMLDocument, reference: libsbml.ExternalModelDefinition
) -> None:
    """Copy every model of `source` into `target`. The one that `reference` selects takes the id of `reference`."""
    if source.getLevel() != target.getLevel() or source.getVersion() != target.getVersion():
        source.setLevelAndVersion(target.getLevel(), target.getVersion(), False)

    models = _index_models(source)
    selected_id = reference.getModelRef() or source.getModel().getId()
    if selected_id not in models:
        raise InputError(f"The file {reference.getSource()} has no model {selected_id!r}.")

    new_ids = {model_id: f"{reference.getId()}__file__{model_id}" for model_id in models}
    new_ids[selected_id] = reference.getId()

    for model_id, model in models.items():
        definition = libsbml.ModelDefinition(model)
        definition.setId(new_ids[model_id])
        for submodel in _list_submodels(definition):
            submodel.setModelRef(new_ids.get(submodel.getModelRef(), submodel.getModelRef()))

        status = target.getPlugin(HIERARCHY_PACKAGE).addModelDefinition(definition)
        if status != libsbml.LIBSBML_OPERATION_SUCCESS:
            reason = libsbml.OperationReturnValue_toString(status)
            raise InputError(f"The model in {reference.getSource()} cannot be used as a submodel. {reason}")


def _index_models(document: libsbml.SBMLDocument) -> dict[str, libsbml.Model]:
    """Return the main model and the model definitions of `document`, by id."""
    plugin = document.getPlugin(HIERARCHY_PACKAGE)
    definitions = [] if plugin is None else list(plugin.getListOfModelDefinitions())

    models = {model.getId(): model for model in [document.getModel(), *definitions]}
    if len(models) <= len(definitions):
        raise InputError("Two model definitions have the same id; rename one.")
    return models


def _list_submodels(model: libsbml.Model) -> list[libsbml.Submodel]:
    plugin = model.getPlugin(HIERARCHY_PACKAGE)
    return [] if plugin is None else list(plugin.getListOfSubmodels())


def _validate_submodels(document: libsbml.SBMLDocument) -> None:
    """Reject the hierarchies on which libSBML would exhaust its stack or the memory."""
    models = _index_models(document)
    graph = {}
    for model_id, model in models.items():
        graph[model_id] = [submodel.getModelRef() for submodel in _list_submodels(model)]

    try:
        sorted_ids = list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        raise InputError(f"The model {error.args[1][0]} is a submodel of itself.") from None

    element_counts: dict[str, int] = {}
    depths: dict[str, int] = {}
    for model_id in sorted_ids:
        if model_id not in models:
            raise InputError(f"A submodel refers to the model {model_id!r}, which the file does not define.")

        own_element_count = 1 + models[model_id].getListOfAllElements().getSize()
        element_counts[model_id] = own_element_count + sum(element_counts[child] for child in graph[model_id])
        depths[model_id] = 1 + max((depths[child] for child in graph[model_id]), default=0)

    main_id = document.getModel().getId()
    if depths[main_id] > MAX_NESTING_DEPTH:
        raise InputError(f"The submodels are nested over {MAX_NESTING_DEPTH} levels deep.")
    if element_counts[main_id] > MAX_FLATTENED_ELEMENT_COUNT:
        raise InputError(f"With its submodels, the model has over {MAX_FLATTENED_ELEMENT_COUNT:,} elements.")
