"""Self-contained HTML pages, in which every value is escaped."""

from pathlib import Path

import jinja2

from ragtrack_core.files import write_text


def write_page(path: Path, template: str, **values: object) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    write_text(path, environment.get_template(template).render(**values))
