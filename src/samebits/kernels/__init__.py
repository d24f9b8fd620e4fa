"""An operation and its shapes become dispatches here. Nothing in this package touches a device."""
