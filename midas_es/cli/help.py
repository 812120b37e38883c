"""The help of the program and its commands, rendered each time the command line is parsed."""

import inspect
from typing import Any, get_args

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from midas_es.common.messages import Message

PROGRAM_HELP = Message(
    "help.program",
    "Find non-technical losses in a power utility's records, and read why each customer was flagged.",
)
COMMAND_HELP = {
    "analyze": Message("help.analyze", "Rank a region's customers, and say why each suspect was flagged."),
    "explain": Message("help.explain", "Show one customer in full."),
    "init": Message(
        "help.init", "Start a workspace: midas.toml, kb/ and a synthetic region.csv. Overwrites nothing."
    ),
    "facts": Message("help.facts", "List the facts that rules can use, or write each customer's values."),
    "notes": Message(
        "help.notes", "Put each note in its categories: tamper, fault, clean, vacant, low_use, no_access."
    ),
    "check": Message("help.check", "Find mistakes in the rules, and try their examples."),
    "fmt": Message("help.fmt", "Lay out rule files in the usual way, keeping their comments."),
    "campaign": Message(
        "help.campaign", "Plan the crews' visits. The list, once filled in, is a file of inspections."
    ),
    "record": Message("help.record", "Store the results of filled-in visit lists in the workspace."),
    "performance": Message("help.performance", "Show what the workspace's campaigns found and recovered."),
    "export": Message("help.export", "Write the workspace's visits as a file of inspections."),
    "attributes": Message("help.attributes", "Choose the few attributes that make units alike (MAIA)."),
    "limits": Message(
        "help.limits",
        "Set interruption limits from each set's look-alikes.\n\nIt follows ANEEL's dynamic "
        "method, but is not the regulator's official calculation.",
    ),
    "mine": Message("help.mine", "Learn rules from past inspections."),
    "evaluate": Message("help.evaluate", "Back-test the rules on past inspections."),
    "simulate": Message("help.simulate", "Make up a region with known losses, to try rules on."),
}


class TranslatedGroup(TyperGroup):
    """The root command, whose help is `PROGRAM_HELP`."""

    def __init__(self, **settings: Any) -> None:
        settings["help"] = str(PROGRAM_HELP)
        super().__init__(**settings)


class TranslatedCommand(TyperCommand):
    """A command whose help is in `COMMAND_HELP`, and whose parameters are annotated with theirs."""

    def __init__(self, name: str, **settings: Any) -> None:
        settings["help"] = str(COMMAND_HELP[name])
        super().__init__(name, **settings)
        declarations = inspect.signature(settings["callback"]).parameters
        for parameter in self.params:
            for metadata in get_args(declarations[str(parameter.name)].annotation):
                if isinstance(metadata, Message) and isinstance(parameter, TyperArgument | TyperOption):
                    parameter.help = str(metadata)
