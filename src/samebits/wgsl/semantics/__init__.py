"""From a syntax tree to a checked program, with the errors that WGSL requires of a compiler."""
