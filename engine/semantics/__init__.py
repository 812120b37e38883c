"""Static analysis of rules: name resolution, type checking, dependency order and lint."""
