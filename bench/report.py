"""A run as text: a line for each workload, and tables in Markdown."""

from systems import SYSTEMS


def duration(seconds):
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def ratio(value):
    return f"{value:.{2 if value < 2 else 1 if value < 20 else 0}f}x"


def peers(run):
    return [key for key in run["versions"] if SYSTEMS[key].package != "weft"]


def hardware(run):
    machine = run["machine"]
    if "gpu" in machine:
        return machine["gpu"]
    threads = f" ({machine['threads']} threads)" if machine["threads"] != machine["cores"] else ""
    return f"{machine['cores']} cores{threads} of an {machine['processor']}"


def progress(name, row):
    return f"{name:9}" + " ".join(f"{key} {duration(times['step']):9}" for key, times in row.items()).rstrip()


def table(heads, rows):
    lines = ["| " + " | ".join(cells) + " |" for cells in (heads, *rows)]
    return "\n".join([lines[0], "|---|" + "--:|" * (len(heads) - 1), *lines[1:]]) + "\n"


def tables(run):
    keys = ["weft", *peers(run)]
    titles = [SYSTEMS[key].title for key in keys]
    rows = {f"`{name}`": row for name, row in run["workloads"].items() if "weft" in row}

    def times(row, which, keys=keys):
        return [duration(row[key][which]) if key in row else "" for key in keys]

    def lead(row, keys):
        steps = [row[key]["step"] for key in keys if key in row]
        return ratio(min(steps) / row["weft"]["step"]) if steps else ""

    steps = [[name, *times(row, "step"), lead(row, keys[1:])] for name, row in rows.items()]
    firsts = [[name, *times(row, "first")] for name, row in rows.items()]
    versions = ", ".join(f"{title} {run['versions'][key]}" for key, title in zip(keys, titles, strict=True))
    setting = f"{hardware(run)}, scale {run['scale']}, Python {run['machine']['python']}. {versions}.\n\n"
    parts = {
        "steps": setting + table(["Step", *titles, "Fastest peer over Weft"], steps),
        "first": table(["First step", *titles], firsts),
    }
    if "serial" in run["versions"]:
        gains = [[name, *times(row, "step", ["serial"]), lead(row, ["serial"])] for name, row in rows.items()]
        parts["threads"] = table(
            ["Weft", "On one thread", f"Gain from {run['machine']['threads']} threads"], gains
        )
    return parts


def with_tables(page, section, run):
    """The page, with each table between its `<!-- SECTION TABLE -->` and the next `<!-- end -->`."""
    picture = f"![Each peer's time over Weft's](performance-{section}.svg)\n"
    for name, text in (tables(run) | {"chart": picture}).items():
        before, mark, rest = page.partition(f"<!-- {section} {name} -->\n")
        if mark:
            page = before + mark + "\n" + text + "\n" + rest[rest.index("<!-- end -->") :]
    return page
