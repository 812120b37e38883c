"""The syntax of the rule language: parser, AST, unparser and formatter."""
