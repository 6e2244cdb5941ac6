//! A crate's modules, types and imports, without its tests.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    children: Vec<String>,
    types: Vec<String>,
    /// Functions and constants.
    values: Vec<String>,
    /// What it imports; a glob ends in `*`.
    imports: Vec<Segments>,
    /// Every other path of several segments.
    paths: Vec<Segments>,
}

pub struct Tree(BTreeMap<Segments, Module>);

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|it| it.meta.require_list().ok());
    lists.any(|it| it.path.is_ident("cfg") && it.tokens.to_string() == "test")
}

fn flatten(tree: &UseTree, prefix: &[String]) -> Vec<Segments> {
    let with = |last: &dyn ToString| [prefix, &[last.to_string()]].concat();
    match tree {
        UseTree::Path(path) => flatten(&path.tree, &with(&path.ident)),
        UseTree::Name(name) => vec![with(&name.ident)],
        UseTree::Rename(rename) => vec![with(&rename.ident)],
        UseTree::Glob(_) => vec![with(&"*")],
        UseTree::Group(group) => group.items.iter().flat_map(|it| flatten(it, prefix)).collect(),
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        // kube derives a kind from the struct of its spec.
        if let Item::Struct(spec) = item
            && spec.attrs.iter().any(|it| it.path().is_ident("kube"))
        {
            self.types.push(spec.ident.to_string().replace("Spec", ""));
        }
        let (attributes, name, names) = match item {
            Item::Struct(it) => (&it.attrs, &it.ident, &mut self.types),
            Item::Enum(it) => (&it.attrs, &it.ident, &mut self.types),
            Item::Trait(it) => (&it.attrs, &it.ident, &mut self.types),
            Item::Type(it) => (&it.attrs, &it.ident, &mut self.types),
            Item::Fn(it) => (&it.attrs, &it.sig.ident, &mut self.values),
            Item::Const(it) => (&it.attrs, &it.ident, &mut self.values),
            Item::Mod(it) if it.content.is_none() => (&it.attrs, &it.ident, &mut self.children),
            Item::Mod(it) if is_for_tests(&it.attrs) => return,
            Item::Use(it) if is_for_tests(&it.attrs) => return,
            Item::Use(it) => return self.imports.extend(flatten(&it.tree, &[])),
            _ => return visit::visit_item(self, item),
        };
        if !is_for_tests(attributes) {
            names.push(name.to_string());
            visit::visit_item(self, item);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

impl Tree {
    pub fn read(root: &str) -> Self {
        let mut modules = BTreeMap::new();
        let mut files = vec![(Segments::new(), PathBuf::from(root))];
        while let Some((name, file)) = files.pop() {
            let text = std::fs::read_to_string(&file).expect("a module has a file");
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&text).expect("it is Rust"));
            for child in &module.children {
                let name = [&name[..], std::slice::from_ref(child)].concat();
                let base = Path::new(root).with_file_name(name.join("/"));
                let file = Some(base.with_extension("rs")).filter(|it| it.exists());
                files.push((name, file.unwrap_or(base.join("mod.rs"))));
            }
            modules.insert(name, module);
        }
        Self(modules)
    }

    pub fn top_modules(&self) -> impl Iterator<Item = String> {
        self.0[&Segments::new()].children.iter().cloned()
    }

    /// Each with its module.
    pub fn types(&self) -> Vec<(String, String)> {
        let all = self.0.iter().flat_map(|(name, module)| {
            module.types.iter().map(move |it| (it.clone(), name.join("::")))
        });
        all.collect()
    }

    /// For each pair of modules with one parent, the names that the first takes from the second.
    pub fn imports_between_siblings(&self) -> BTreeMap<(String, String), BTreeSet<String>> {
        let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
        for (from, module) in &self.0 {
            for path in module.imports.iter().chain(&module.paths) {
                let Some(to) = self.module_of(from, path) else { continue };
                if let Some(at) = from.iter().zip(&to).position(|(a, b)| a != b) {
                    let pair = (from[..=at].join("::"), to[..=at].join("::"));
                    imports.entry(pair).or_default().extend(path.last().cloned());
                }
            }
        }
        imports
    }

    /// Where the thing is defined that `path` means in the module `from`. `None` in another crate.
    fn module_of(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let mut at = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let module = &self.0[&at];
            match segment.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" | "*" => {}
                _ if module.children.contains(segment) => at.push(segment.clone()),
                _ if index == 0 => return None,
                name => return self.definition(&at, name),
            }
        }
        Some(at)
    }

    fn definition(&self, at: &Segments, name: &str) -> Option<Segments> {
        let module = &self.0[at];
        if module.types.iter().chain(&module.values).any(|it| it == name) {
            return Some(at.clone());
        }
        module.imports.iter().find_map(|import| match import.last()?.as_str() {
            "*" => {
                let child = import.iter().rev().nth(1).filter(|it| module.children.contains(it))?;
                let child = [&at[..], std::slice::from_ref(child)].concat();
                // What the child has from this module would lead in a circle.
                let goes_down = |it: &Segments| !["crate", "super"].contains(&it[0].as_str());
                let mut ways = self.0[&child]
                    .imports
                    .iter()
                    .filter(|it| it.last().is_some_and(|it| it == name));
                ways.all(goes_down).then(|| self.definition(&child, name))?
            }
            last if last == name => self.module_of(at, import),
            _ => None,
        })
    }
}
