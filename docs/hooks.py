"""MkDocs hooks that build the site from the repository's own files, each at its own path.

So a relative link means the same on GitHub and on the site, and no page is a copy.
"""

import posixpath
import re
from math import inf
from pathlib import Path

import yaml
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]
PUBLISHED = ("*.md", "references/*.md", "docs/*.md", "docs/theme/*")
LINK = re.compile(r"\]\(([^)\s#:]+)[)#]")


def published() -> set[str]:
    """The pages, and the files that they link to. MkDocs reports a link to anything else."""
    names = {
        path.relative_to(ROOT).as_posix() for pattern in PUBLISHED for path in ROOT.glob(pattern)
    }
    for page in [name for name in names if name.endswith(".md")]:
        for link in LINK.findall((ROOT / page).read_text(encoding="utf-8")):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(page), link))
            if not target.startswith(("..", "/")) and (ROOT / target).is_file():
                names.add(target)
    return names


@event_priority(100)
def on_files(files: Files, config: MkDocsConfig) -> Files:
    theme = [file for file in files if file.src_dir != config.docs_dir]
    own = [
        File(name, str(ROOT), config.site_dir, config.use_directory_urls)
        for name in sorted(published())
    ]
    return Files([*theme, *own])


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """MkDocs hides frontmatter, which in a skill is the part that matters most."""
    if page.file.src_uri != "SKILL.md":
        return markdown
    fields = yaml.safe_dump(dict(page.meta), allow_unicode=True, sort_keys=False, width=inf)
    title, _, body = markdown.lstrip().partition("\n")
    return f"{title}\n\n```yaml\n{fields}```\n{body}"
