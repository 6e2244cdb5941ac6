//! The shape of the source: what `docs/architecture.md` and `CONTRIBUTING.md` promise a reader.

mod tree;

use std::collections::{BTreeMap, BTreeSet};

use tree::Tree;

const CRATES: [&str; 3] = ["src/lib.rs", "plugins/sdk/src/lib.rs", "plugins/rust/src/main.rs"];

#[test]
fn each_types_name_is_used_once_in_its_crate() {
    let mut repeated = Vec::new();
    for root in CRATES {
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for (name, module) in Tree::read(root).types() {
            places.entry(name).or_default().push(module);
        }
        assert!(places.len() > 3, "{root} was not read");
        places.retain(|_, modules| modules.len() > 1);
        repeated
            .extend(places.iter().map(|(name, modules)| format!("{name}: {}", modules.join(" "))));
    }
    assert!(repeated.is_empty(), "\n{}", repeated.join("\n"));
}

/// Between modules of one parent, with all that is below them. A module may use its parent's items.
#[test]
fn no_modules_import_each_other() {
    let mut cycles = Vec::new();
    for root in CRATES {
        let imports = Tree::read(root).imports_between_siblings();
        for ((from, to), names) in &imports {
            let mut reached = BTreeSet::from([to]);
            while let Some((_, next)) =
                imports.keys().find(|(from, to)| reached.contains(from) && !reached.contains(to))
            {
                reached.insert(next);
            }
            if reached.contains(from) {
                cycles.push(format!("{from} uses {to}: {names:?}"));
            }
        }
    }
    assert!(cycles.is_empty(), "\n{}", cycles.join("\n"));
}

#[test]
fn the_architecture_page_lists_each_module_and_exactly_what_it_uses() {
    let rows = include_str!("../../docs/architecture.md").lines().filter_map(|row| {
        let cells: Vec<_> = row.strip_prefix("| `src/")?.split('|').collect();
        let uses = cells[2].split('`').skip(1).step_by(2).map(String::from).collect();
        Some((cells[0].split(['/', '.']).next()?.to_owned(), uses))
    });
    let listed: BTreeMap<String, BTreeSet<String>> = rows.collect();

    let tree = Tree::read("src/lib.rs");
    let mut found: BTreeMap<_, _> = tree.top_modules().map(|it| (it, BTreeSet::new())).collect();
    for (from, to) in tree.imports_between_siblings().into_keys() {
        found.entry(from).and_modify(|uses| uses.extend([to]));
    }
    // The page says "any" of the commands.
    found.insert("cli".into(), BTreeSet::new());
    assert_eq!(listed, found);
}
