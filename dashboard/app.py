"""The dashboard's entry point. Panel runs this file once for each session."""

import panel as pn

from dashboard.access_control import authorize_session
from dashboard.pages.rollouts.page import RolloutsPage
from dashboard.pages.runs.page import RunsPage
from dashboard.pages.steep.page import SteepPage
from dashboard.pages.studies import StudiesPage
from dashboard.shell import Shell

pn.extension("tabulator")

if authorize_session():
    shell = Shell({"steep": SteepPage, "rollouts": RolloutsPage, "runs": RunsPage, "studies": StudiesPage})
    shell.layout.servable()
