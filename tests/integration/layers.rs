//! The structure of `src/`: imports point down the layers, and no files import each other in a circle.
//!
//! A name counts as imported from the file that defines it, through any re-exports.

use std::collections::{BTreeMap, BTreeSet};

use syn::visit::Visit;
use syn::{Item, UseTree, Visibility};

use crate::common::repository;

/// Each may import only those after it.
const LAYERS: [&str; 20] = [
    "cli",
    "internals",
    "report",
    "study",
    "accuracy",
    "cluster",
    "replica",
    "metrics",
    "workload",
    "deployment",
    "cost",
    "scenario",
    "profile",
    "context",
    "formats",
    "input",
    "bisect",
    "random",
    "error",
    "units",
];

/// A path from the crate's root. A module's is also its file's.
type Path = Vec<String>;

#[derive(Default)]
struct Module {
    path: Path,
    /// What its `pub use` items make visible, by name, and the modules that they take every name of.
    exports: BTreeMap<String, Path>,
    glob_exports: Vec<Path>,
    defined: BTreeSet<String>,
    children: BTreeSet<String>,
    mentioned: Vec<Path>,
}

impl Module {
    fn parse(path: Path, text: &str) -> Self {
        let mut module = Self { path, ..Self::default() };
        let mut items = syn::parse_file(text).unwrap().items;
        items.retain(|item| !matches!(item, Item::Mod(inner) if inner.ident == "tests"));
        for item in &items {
            match item {
                Item::Mod(child) => drop(module.children.insert(child.ident.to_string())),
                Item::Struct(syn::ItemStruct { ident, .. })
                | Item::Enum(syn::ItemEnum { ident, .. })
                | Item::Type(syn::ItemType { ident, .. }) => drop(module.defined.insert(ident.to_string())),
                _ => {}
            }
        }
        items.iter().for_each(|item| module.visit_item(item));
        module
    }

    /// A path as written here, from the crate's root; none if it leads to another crate or to a local name.
    fn absolute(&self, written: &[String]) -> Option<Path> {
        let supers = written.iter().take_while(|segment| *segment == "super").count();
        let (base, rest) = match written[0].as_str() {
            "crate" => (&[][..], &written[1..]),
            "self" => (&self.path[..], &written[1..]),
            "super" => (&self.path[..self.path.len() - supers], &written[supers..]),
            child if self.children.contains(child) && written.len() > 1 => (&self.path[..], written),
            _ => return None,
        };
        Some([base, rest].concat())
    }

    fn add_use(&mut self, mut prefix: Path, tree: &UseTree, is_export: bool) {
        let (ident, name) = match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                return self.add_use(prefix, &path.tree, is_export);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(prefix.clone(), tree, is_export));
            }
            UseTree::Glob(_) => ("self".to_owned(), None),
            UseTree::Name(name) => (name.ident.to_string(), Some(name.ident.to_string())),
            UseTree::Rename(renamed) => (renamed.ident.to_string(), Some(renamed.rename.to_string())),
        };
        prefix.push(ident);
        let Some(mut target) = self.absolute(&prefix) else { return };
        target.retain(|segment| segment != "self");
        match name {
            Some(name) => drop(self.exports.insert(name, target.clone())),
            None if is_export => self.glob_exports.push(target.clone()),
            None => {}
        }
        self.mentioned.push(target);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Vec::new(), &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let written: Path = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        if written.len() > 1 {
            self.mentioned.extend(self.absolute(&written));
        }
        syn::visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<Path, Module>);

impl Crate {
    fn read(text_of: &dyn Fn(&Path) -> String) -> Self {
        let (mut modules, mut unread) = (BTreeMap::new(), vec![Path::new()]);
        while let Some(path) = unread.pop() {
            let module = Module::parse(path.clone(), &text_of(&path));
            unread.extend(module.children.iter().map(|child| [&path[..], std::slice::from_ref(child)].concat()));
            modules.insert(path, module);
        }
        Self(modules)
    }

    fn ours() -> Self {
        Self::read(&|path| {
            let name = if path.is_empty() { "lib".to_owned() } else { path.join("/") };
            std::fs::read_to_string(repository().join(format!("src/{name}.rs"))).unwrap()
        })
    }

    /// The module that defines what a path names.
    fn home(&self, path: &[String]) -> Path {
        let depth = (0..=path.len()).rfind(|&depth| self.0.contains_key(&path[..depth])).unwrap();
        let (module, Some(name)) = (&self.0[&path[..depth]], path.get(depth)) else { return path.to_vec() };
        let globbed = module.glob_exports.iter().find(|source| self.0[*source].defined.contains(name));
        match module.exports.get(name).filter(|target| *target != &path[..=depth]) {
            Some(target) => self.home(target),
            None => globbed.unwrap_or(&module.path).clone(),
        }
    }

    fn imports(&self, module: &Path) -> BTreeSet<Path> {
        self.0[module].mentioned.iter().map(|path| self.home(path)).filter(|home| home != module).collect()
    }

    fn circle(&self) -> Option<Vec<String>> {
        // Files that import nothing that is left cannot be on a circle. Any walk among the others ends in one.
        let mut left: BTreeMap<Path, BTreeSet<Path>> =
            self.0.keys().map(|path| (path.clone(), self.imports(path))).collect();
        while let Some(leaf) = left.iter().find(|(_, imports)| imports.iter().all(|path| !left.contains_key(path))) {
            left.remove(&leaf.0.clone());
        }
        let mut walk = vec![left.keys().next()?];
        loop {
            let next = left[walk[walk.len() - 1]].iter().find(|path| left.contains_key(*path)).unwrap();
            if let Some(start) = walk.iter().position(|path| *path == next) {
                return Some(walk[start..].iter().map(|path| path.join("/")).collect());
            }
            walk.push(next);
        }
    }
}

#[test]
fn imports_point_down_the_layers() {
    let ours = Crate::ours();
    let height = |path: &Path| {
        let position = LAYERS.iter().position(|layer| *layer == path[0]);
        position.unwrap_or_else(|| panic!("`{}` has no place among the layers", path[0]))
    };
    for module in ours.0.keys().filter(|path| !path.is_empty()) {
        for import in ours.imports(module) {
            assert!(height(module) <= height(&import), "{} imports {}", module.join("/"), import.join("/"));
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(Crate::ours().circle(), None);
}

#[test]
fn a_circle_is_found_through_a_re_export() {
    let circle = |second: &'static str| {
        let text_of = |path: &Path| match path.join("/").as_str() {
            "" => "mod part;".to_owned(),
            "part" => "mod first; mod second; pub use first::First; pub use second::Second;".to_owned(),
            "part/first" => "use super::Second; pub struct First(Second);".to_owned(),
            _ => second.to_owned(),
        };
        Crate::read(&text_of).circle()
    };
    assert_eq!(circle("pub struct Second;"), None);
    assert_eq!(circle("pub struct Second(Box<crate::part::First>);").unwrap(), ["part/first", "part/second"]);
}
