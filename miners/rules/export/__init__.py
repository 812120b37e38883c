"""Formats a mining result as a `.rules` file that an inspector can read and edit."""

from midas_es.miners.rules.export.rule_file import format_rule_file

__all__ = ["format_rule_file"]
