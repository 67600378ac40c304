"""The README and the manual, as text. tests/packages/ runs the README's commands."""

import re

import readme


def test_no_section_has_commands_that_no_test_runs():
    on_a_daemon = ["Run code", "Keep state", "Call it from a program"]
    assert list(readme.sections()) == ["Mayfly", "Install", *on_a_daemon]


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [readme.TOP / "README.md", *readme.TOP.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, f"{page}: {path}#{anchor}"
