"""The web page. It knows the agent only through `dashboard.interface`."""
