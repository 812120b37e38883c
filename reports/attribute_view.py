"""The presentation of an attribute selection that the terminal and the HTML report share."""

from collections.abc import Sequence
from dataclasses import dataclass

from midas_es.common.formatting import format_identifier
from midas_es.common.messages import Message, MessageSequence, PluralMessage
from midas_es.miners.attributes.maia import AttributeSelectionResult, SubsetEvaluation, TargetSelection
from midas_es.miners.attributes.selection import MAX_CANDIDATE_COUNT

METHOD_LABELS = {
    "maia": Message("selection.maia", "MAIA"),
    "stepwise": Message("selection.stepwise", "Stepwise"),
    "all": Message("selection.all", "All attributes"),
}


@dataclass(frozen=True)
class ReportTable:
    """A titled table whose text columns precede its numeric columns."""

    title: Message
    text_headers: tuple[Message, ...]  # the headers of the text columns, which come first
    numeric_headers: tuple[Message, ...]
    rows: Sequence[tuple[Message | str, ...]]


def summarize_selection(result: AttributeSelectionResult, selection: TargetSelection) -> list[Message]:
    """Return the paragraphs that summarize `selection`, one target of `result`."""
    chosen, baseline, forest = selection.chosen, selection.baseline, selection.forest
    split = {
        "count": selection.training_rows,
        "test_count": selection.test_rows,
        "preset": result.search_preset,
        "seed": result.seed,
    }
    return [
        MessageSequence(
            PluralMessage(
                "selection.maia-choice",
                "MAIA chose {chosen_count} of {count} attribute: {names}.",
                "MAIA chose {chosen_count} of {count} attributes: {names}.",
                chosen_count=chosen.attribute_count,
                count=len(selection.ranking),
                names=chosen.attributes,
            ),
            _describe_scores(chosen),
        ),
        MessageSequence(
            Message(
                "selection.stepwise-choice",
                "Stepwise chose {count}: {names}.",
                count=baseline.attribute_count,
                names=baseline.attributes,
            ),
            _describe_scores(baseline),
        ),
        MessageSequence(
            PluralMessage(
                "selection.grouped-split",
                "{count:,} row made the choice and {test_count:,} were held out, in whole groups of "
                "{column} ({preset} search, seed {seed}).",
                "{count:,} rows made the choice and {test_count:,} were held out, in whole groups of "
                "{column} ({preset} search, seed {seed}).",
                column=result.group_column,
                **split,
            )
            if result.group_column
            else PluralMessage(
                "selection.split",
                "{count:,} row made the choice and {test_count:,} were held out ({preset} search, "
                "seed {seed}).",
                "{count:,} rows made the choice and {test_count:,} were held out ({preset} search, "
                "seed {seed}).",
                **split,
            ),
            PluralMessage(
                "selection.forest",
                "The tuned forest: {criterion}, depth {depth}, leaf size {leaf_size}, split size "
                "{split_size}, {count} tree.",
                "The tuned forest: {criterion}, depth {depth}, leaf size {leaf_size}, split size "
                "{split_size}, {count} trees.",
                criterion=format_identifier(forest.criterion),
                depth=forest.max_depth or Message("selection.unlimited-depth", "unlimited"),
                leaf_size=forest.min_samples_leaf,
                split_size=forest.min_samples_split,
                count=forest.n_estimators,
            ),
        ),
    ]


def _describe_scores(subset: SubsetEvaluation) -> Message:
    return PluralMessage(
        "selection.scores",
        "Test R² {r2:.3f}, silhouette {silhouette:.3f} in {count} cluster.",
        "Test R² {r2:.3f}, silhouette {silhouette:.3f} in {count} clusters.",
        r2=subset.test_r2,
        silhouette=subset.silhouette,
        count=subset.clusters,
    )


def build_selection_tables(result: AttributeSelectionResult, selection: TargetSelection) -> list[ReportTable]:
    """Build the tables of `selection`, one target of `result`."""
    tables = [_build_sweep_table(selection), _build_importance_table(selection)]
    if result.categories is not None:
        shares = selection.compute_category_shares(result.categories)
        rows = [(name, *(f"{row[method]:.0%}" for method in METHOD_LABELS)) for name, row in shares.items()]
        tables.append(
            ReportTable(
                Message("selection.shares-by-category", "Shares by category"),
                (Message("selection.category", "Category"),),
                tuple(METHOD_LABELS.values()),
                rows,
            )
        )
    if selection.set_aside:
        tables.append(
            ReportTable(
                Message("selection.columns-set-aside", "Columns set aside"),
                (Message("selection.column", "Column"), Message("selection.why", "Why")),
                (),
                [(name, reason) for name, reason in selection.set_aside.items()],
            )
        )
    return tables


def _build_sweep_table(selection: TargetSelection) -> ReportTable:
    stepwise_cells = {
        subset.attribute_count: (f"{subset.test_r2:.3f}", f"{subset.silhouette:.3f}")
        for subset in selection.stepwise
    }
    rows = [
        (
            Message("selection.chosen-count", "{count} chosen", count=subset.attribute_count)
            if subset == selection.chosen
            else str(subset.attribute_count),
            f"{subset.validation_r2:.3f}",
            f"{subset.test_r2:.3f}",
            str(subset.clusters),
            f"{subset.silhouette:.3f}",
            *stepwise_cells.get(subset.attribute_count, ("", "")),
        )
        for subset in selection.sweep
    ]
    numeric_headers = (
        Message("selection.validation-r2", "Validation\nR²"),
        Message("selection.test-r2", "Test\nR²"),
        Message("selection.clusters", "Clusters"),
        Message("selection.silhouette", "Silhouette"),
        Message("selection.stepwise-r2", "Stepwise\ntest R²"),
        Message("selection.stepwise-silhouette", "Stepwise\nsilhouette"),
    )
    return ReportTable(
        Message("selection.by-number-of-attributes", "By number of attributes"),
        (Message("selection.count", "Count"),),
        numeric_headers,
        rows,
    )


def _build_importance_table(selection: TargetSelection) -> ReportTable:
    outcomes = {
        correlated.name: Message(
            "selection.correlated",
            "twin of {name} (r = {correlation:.2f})",
            name=correlated.kept,
            correlation=correlated.correlation,
        )
        for correlated in selection.twins
    }
    outcomes |= dict.fromkeys(selection.selected, Message("selection.chosen", "chosen"))
    rows = [
        (
            attribute.name,
            outcomes.get(attribute.name, ""),
            f"{attribute.importance:.4f}",
            f"± {attribute.error:.4f}",
        )
        for attribute in selection.ranking[:MAX_CANDIDATE_COUNT]
    ]
    return ReportTable(
        Message("selection.importance-title", "The most important attributes"),
        (Message("selection.attribute", "Attribute"), Message("selection.outcome", "Outcome")),
        (Message("selection.importance", "Importance"), Message("selection.error", "Error")),
        rows,
    )
