"""Widgets and layouts that the pages share, and the base class of a page."""
