"""The browser dashboard. Serve it with `panel serve dashboard/app.py`."""
