"""The result of term mining, and the `.rules` file in which a person reviews it."""

from dataclasses import asdict, dataclass
from textwrap import fill, shorten

from midas_es.common.messages import Message, MessageSequence

MIN_ACCURACY_DIFFERENCE = 0.01  # a smaller difference between the two models is a tie
_COMMENT_WIDTH = 98
_MAX_EXAMPLE_LENGTH = 85


@dataclass(frozen=True)
class TermProposal:
    """A phrase proposed for a category.

    The counts are of customers, and exclude notes that the lexicon already puts in the category.
    """

    category: str
    phrase: str
    customer_count: int  # with the phrase in a training note
    correct_count: int  # of those, with the category's result
    holdout_customer_count: int
    holdout_correct_count: int
    example: str


@dataclass(frozen=True)
class ModelComparison:
    """The balanced accuracy (mean recall per result) of each model on the holdout notes."""

    training_count: int
    holdout_count: int
    network_accuracy: float
    linear_accuracy: float
    baseline_accuracy: float

    def describe_outcome(self) -> Message:
        """Return a summary that says which model is more accurate."""
        difference = self.network_accuracy - self.linear_accuracy
        parameters = asdict(self)
        if difference >= MIN_ACCURACY_DIFFERENCE:
            return Message(
                "term-mining.network-wins",
                "Learnt from {training_count:,} notes. On {holdout_count:,} held-out notes "
                "the neural network beats the linear model: {network_accuracy:.1%} against "
                "{linear_accuracy:.1%} balanced accuracy, where guessing gets {baseline_accuracy:.1%}.",
                **parameters,
            )
        if difference <= -MIN_ACCURACY_DIFFERENCE:
            return Message(
                "term-mining.network-loses",
                "Learnt from {training_count:,} notes. On {holdout_count:,} held-out notes "
                "the neural network loses to the linear model: {network_accuracy:.1%} against "
                "{linear_accuracy:.1%} balanced accuracy, where guessing gets {baseline_accuracy:.1%}.",
                **parameters,
            )
        return Message(
            "term-mining.network-ties",
            "Learnt from {training_count:,} notes. On {holdout_count:,} held-out notes "
            "the neural network ties with the linear model: {network_accuracy:.1%} against "
            "{linear_accuracy:.1%} balanced accuracy, where guessing gets {baseline_accuracy:.1%}.",
            **parameters,
        )

    def __str__(self) -> str:
        return str(self.describe_outcome())


@dataclass(frozen=True)
class TermMiningResult:
    """The output of `propose_terms`."""

    terms: tuple[TermProposal, ...] = ()
    model_comparison: ModelComparison | None = None  # None when there were too few notes to train on
    empty_reason: Message | None = None  # why `terms` is empty


_REVIEW_INSTRUCTIONS = Message(
    "terms-file.review-instructions",
    "These phrases go with a result, which does not prove that they mean it. Delete those that do not, "
    "and move a phrase to the category where it belongs: the result `ntl` does not tell tampering from "
    "a fault, and a reason such as an empty house shows up under `clean`.",
)


def render_proposals(proposals: TermMiningResult) -> str:
    """Return `proposals` as a rule file with one statement per phrase, so that each can be deleted alone."""
    comments = [Message("terms-file.header", "Terms proposed from notes with known results.")]
    if proposals.model_comparison:
        comments.append(proposals.model_comparison.describe_outcome())
    if proposals.terms:
        comments.append(_REVIEW_INSTRUCTIONS)
    else:
        comments.append(
            MessageSequence(Message("terms-file.empty", "Nothing is proposed."), proposals.empty_reason)
        )
    blocks = [_format_comment(comment) for comment in comments]
    for term in proposals.terms:
        evidence = Message(
            "terms-file.evidence",
            "Right for {correct_count} of {customer_count} customers, "
            "and for {holdout_correct_count} of {holdout_customer_count} held out.",
            correct_count=term.correct_count,
            customer_count=term.customer_count,
            holdout_correct_count=term.holdout_correct_count,
            holdout_customer_count=term.holdout_customer_count,
        )
        printable = "".join(character if character.isprintable() else " " for character in term.example)
        example = Message(
            "terms-file.example",
            "As in: {note}",
            note=shorten(printable, _MAX_EXAMPLE_LENGTH, placeholder="..."),
        )
        blocks.append(f'# {evidence}\n# {example}\nterms {term.category}: "{term.phrase}"')
    return "\n\n".join(blocks) + "\n"


def _format_comment(message: Message) -> str:
    return fill(str(message), _COMMENT_WIDTH, initial_indent="# ", subsequent_indent="# ")
