"""The results of the GPU check, as Markdown."""

from bench.measure import figure


def _table(head, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def _result(part):
    count = f"{len(part.passed - part.failed)} of {len(part.cases)}"
    return f"{'Passed' if part.has_passed else '**Failed**'}: {count} cases, {part.seconds:.0f} s"


def _figures(part, line):
    sides = figure(line.ours, line.unit), figure(line.baseline, line.unit)
    return f"`{part.name}`", line.label, *sides, f"{line.ratio:.3g}"


def tables(facts, parts):
    wrong = "\n".join(f"- Did not pass: `{case}`" for part in parts for case in part.wrong)
    rows = [_figures(part, line) for part in parts for line in part.lines]
    figures = rows and _table(["Row", "What", "rankrun", "Baseline", "Ratio"], rows)
    results = [(f"`{part.name}`", _result(part)) for part in parts]
    summary = _table(["What", "Found"], [*facts.items(), *results])
    return "\n\n".join(filter(None, [wrong, figures, summary]))
