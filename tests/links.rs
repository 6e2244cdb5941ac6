//! The links of the repository's Markdown, and the pages that its other files name.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use pulldown_cmark::{BrokenLink, Event, LinkType, Options, Parser, Tag, TagEnd};

const INDEX: &str = "docs/README.md";

struct Page {
    anchors: BTreeSet<String>,
    /// The targets of its links and images.
    links: Vec<String>,
}

impl Page {
    fn parse(text: &str) -> Self {
        // Only `[text][label]` is surely meant as a link; `[text]` may be plain text.
        let undefined = |link: BrokenLink| {
            let target = format!("[{}]", link.reference);
            (link.link_type == LinkType::Reference).then(|| (target.into(), "".into()))
        };
        let mut page = Self { anchors: BTreeSet::new(), links: Vec::new() };
        let mut heading = String::new();
        for event in
            Parser::new_with_broken_link_callback(text, Options::ENABLE_TABLES, Some(undefined))
        {
            match event {
                Event::Start(Tag::Link { link_type: LinkType::Email, .. }) => {}
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => heading.clear(),
                Event::Text(text) | Event::Code(text) => heading.push_str(&text),
                Event::End(TagEnd::Heading(_)) => page.add_anchor(&heading),
                _ => {}
            }
        }
        page
    }

    /// As GitHub names it. A repeated heading gets a number.
    fn add_anchor(&mut self, heading: &str) {
        let is_kept = |it: char| it.is_alphanumeric() || "-_ ".contains(it);
        let name = heading.to_lowercase().replace(|it| !is_kept(it), "").replace(' ', "-");
        let (mut anchor, mut repeats) = (name.clone(), 0);
        while !self.anchors.insert(anchor) {
            repeats += 1;
            anchor = format!("{name}-{repeats}");
        }
    }
}

/// Every file by its path from the root. One that is not UTF-8 has no text.
struct Repository {
    files: BTreeMap<PathBuf, String>,
    pages: BTreeMap<PathBuf, Page>,
}

impl Repository {
    fn of(files: BTreeMap<PathBuf, String>) -> Self {
        let markdown = files.iter().filter(|(path, _)| path.extension() == Some("md".as_ref()));
        let pages = markdown.map(|(path, text)| (path.clone(), Page::parse(text))).collect();
        Self { files, pages }
    }

    fn checkout() -> Self {
        let (mut files, mut folders) = (BTreeMap::new(), vec![PathBuf::from(".")]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                let path = entry.path().strip_prefix(".").unwrap().to_owned();
                if [".git", "target"].map(Path::new).contains(&&*path) {
                    continue;
                } else if entry.file_type().unwrap().is_dir() {
                    folders.push(entry.path());
                } else {
                    files.insert(path.clone(), fs::read_to_string(path).unwrap_or_default());
                }
            }
        }
        Self::of(files)
    }

    /// The file or folder that `link` leads to from the page `from`, if it and its anchor exist.
    fn follow(&self, from: &Path, link: &str) -> Option<PathBuf> {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let mut path = if file.is_empty() { from } else { from.parent()? }.to_owned();
        for part in Path::new(file).components() {
            match part {
                Component::Normal(name) => path.push(name),
                Component::ParentDir => path.pop().then_some(())?,
                Component::CurDir => {}
                Component::RootDir | Component::Prefix(_) => return None,
            }
        }
        let exists = match anchor {
            "" => self.files.keys().any(|file| file.starts_with(&path)),
            _ => self.pages.get(&path)?.anchors.contains(anchor),
        };
        exists.then_some(path)
    }

    fn broken_links(&self) -> Vec<String> {
        let mut broken = Vec::new();
        for (path, page) in &self.pages {
            let relative = page.links.iter().filter(|link| !link.contains("://"));
            let lost = relative.filter(|link| self.follow(path, link).is_none());
            broken.extend(lost.map(|link| format!("{}: {link}", path.display())));
        }
        broken
    }

    fn broken_mentions(&self) -> Vec<String> {
        let mut broken = Vec::new();
        for (path, text) in self.files.iter().filter(|(path, _)| *path != Path::new(file!())) {
            let lost = mentions(text).filter(|it| self.follow("README.md".as_ref(), it).is_none());
            broken.extend(lost.map(|mention| format!("{}: {mention}", path.display())));
        }
        broken
    }

    fn unlisted_pages(&self) -> Vec<&Path> {
        let index = Path::new(INDEX);
        let links = self.pages[index].links.iter();
        let listed: BTreeSet<_> = links.filter_map(|link| self.follow(index, link)).collect();
        let pages = self.pages.keys().map(PathBuf::as_path);
        pages.filter(|it| it.starts_with("docs") && *it != index && !listed.contains(*it)).collect()
    }
}

/// Each path of a page under `docs/` in any text, with its anchor. A web address is not ours.
fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && !"/._-#:".contains(it));
    words
        .filter(|word| !word.contains("://"))
        .filter_map(|word| Some(word[word.find("docs/")?..].trim_end_matches(['.', ':'])))
        .filter(|path| path.ends_with(".md") || path.contains(".md#"))
}

#[test]
fn every_link_image_and_anchor_leads_somewhere() {
    let broken = Repository::checkout().broken_links();
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_page_that_a_file_names_exists() {
    let broken = Repository::checkout().broken_mentions();
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let repository = Repository::checkout();
    let unlisted = repository.unlisted_pages();
    assert!(unlisted.is_empty(), "{INDEX} lacks {unlisted:#?}");
}

#[test]
fn each_kind_of_fault_is_found() {
    let index = "# Top\n[ok](a.md#is-it-well) [ok](a.md#is-it-well-1) [ok](#top) [ok](../src)\n\
                 [ok](https://example.com/docs/x.md) `[code](none.md)`\n\
                 [page](gone.md) [anchor](a.md#top) ![image](gone.png) [out](../../src) [to][label]";
    let files = [
        (INDEX, index),
        ("docs/a.md", "# Is `it` well?\n## Is it well\n```sh\n# Top\n```"),
        ("docs/unlisted.md", ""),
        ("src/lib.rs", "// See docs/a.md. Also `../docs/old.md` and docs/a.md#old."),
    ];
    let repository = Repository::of(files.map(|(path, text)| (path.into(), text.into())).into());
    let links = ["gone.md", "a.md#top", "gone.png", "../../src", "[label]"];
    assert_eq!(repository.broken_links(), links.map(|link| format!("{INDEX}: {link}")));
    assert_eq!(
        repository.broken_mentions(),
        ["src/lib.rs: docs/old.md", "src/lib.rs: docs/a.md#old"]
    );
    assert_eq!(repository.unlisted_pages(), [Path::new("docs/unlisted.md")]);
}
