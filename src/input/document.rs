//! YAML and JSON as one kind of tree: parsing, merging, overriding, and conversion to types.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::invisible;
use super::text::{DOCUMENT_LIMIT, read_text};
use crate::error::{At, Result, bail, ensure};

const NESTING_LIMIT: usize = 64;
const ALIAS_LIMIT: usize = 200;

/// Refuses deep nesting before a recursive parser meets it.
fn check_nesting(text: &str) -> Result<()> {
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    for byte in text.bytes() {
        match byte {
            b'\n' => quoted = false,
            b'"' if !escaped => quoted = !quoted,
            b'[' | b'{' if !quoted => depth += 1,
            b']' | b'}' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        escaped = byte == b'\\' && !escaped;
        ensure!(depth <= NESTING_LIMIT, "brackets nest deeper than the limit of {NESTING_LIMIT}");
    }
    Ok(())
}

pub(crate) fn parse_yaml(text: &str) -> Result<Value> {
    check_nesting(text)?;
    let aliases = text.lines().flat_map(|line| line.split('#').next()).map(|line| line.matches('*').count());
    ensure!(aliases.sum::<usize>() <= ALIAS_LIMIT, "there are more YAML aliases than the limit of {ALIAS_LIMIT}");
    let parse = || {
        let mut tree: serde_yaml::Value = serde_yaml::from_str(text)?;
        tree.apply_merge()?;
        Ok(tree)
    };
    let tree = from_yaml(parse().map_err(|failure| invisible::explain(&failure, text))?)?;
    invisible::check(&tree, text)?;
    Ok(tree)
}

fn from_yaml(tree: serde_yaml::Value) -> Result<Value> {
    use serde_yaml::Value as Yaml;
    Ok(match tree {
        Yaml::Null => Value::Null,
        Yaml::Bool(flag) => flag.into(),
        Yaml::String(text) => text.into(),
        Yaml::Number(value) => match (value.as_u64(), value.as_f64()) {
            (Some(whole), _) => whole.into(),
            (_, Some(real)) if real.is_finite() => number(real),
            _ => value.to_string().into(),
        },
        Yaml::Sequence(items) => items.into_iter().map(from_yaml).collect::<Result<_>>()?,
        Yaml::Mapping(entries) => {
            let entry = |(key, value)| Ok((plain(&from_yaml(key)?), from_yaml(value)?));
            Value::Object(entries.into_iter().map(entry).collect::<Result<_>>()?)
        }
        Yaml::Tagged(tagged) => bail!("the YAML tag `{}` has no meaning here; remove it", tagged.tag),
    })
}

/// A number that reads as an integer if it is whole, so that `1e6` is a valid count.
pub(crate) fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e15 { (value as i64).into() } else { value.into() }
}

/// A value as a user would write it on one line.
pub(crate) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(plain).collect::<Vec<_>>().join(", ")),
        Value::Object(entries) => {
            let entries: Vec<_> = entries.iter().map(|(key, value)| format!("{key}: {}", plain(value))).collect();
            format!("{{{}}}", entries.join(", "))
        }
        other => other.to_string(),
    }
}

/// Parses JSON as Python writes it, where `Infinity` and `NaN` stand bare. They become null.
pub(crate) fn parse_json(text: &str) -> Result<Value> {
    check_nesting(text)?;
    json5::from_str(text).at("not valid JSON")
}

pub(crate) fn read_yaml(path: &Path) -> Result<Value> {
    parse_yaml(&read_text(path, DOCUMENT_LIMIT)?).at(path.display())
}

pub(crate) fn read_json(path: &Path) -> Result<Value> {
    parse_json(&read_text(path, DOCUMENT_LIMIT)?).at(path.display())
}

pub(crate) fn to_yaml(value: &impl serde::Serialize) -> String {
    serde_yaml::to_string(value).expect("documents hold only strings, numbers, lists and maps")
}

/// Lays `over` on `base`: maps merge key by key, null removes a key, and anything else replaces.
pub(crate) fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                if value.is_null() {
                    base.shift_remove(key);
                } else {
                    merge(base.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (base, over) => *base = over.clone(),
    }
}

/// The overrides that turn the map `before` into the map `after`: each replaces a key whole, and null removes it.
pub(crate) fn difference(before: &Value, after: &Value) -> Map<String, Value> {
    let keys = [after, before].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    keys.filter(|&key| before[key] != after[key]).map(|key| (key.clone(), after[key].clone())).collect()
}

/// The keys of a dotted path. A name that itself has dots, such as a tenant `team.a`, is one key if the tree has it.
fn split_path<'p>(root: &Value, path: &'p str) -> Vec<&'p str> {
    let (mut keys, mut node, mut rest) = (Vec::new(), Some(root), path);
    loop {
        let ends = || rest.match_indices('.').map(|(end, _)| end).chain([rest.len()]).take(NESTING_LIMIT);
        let known = ends().filter(|&end| node.is_some_and(|node| node.get(&rest[..end]).is_some())).last();
        let (key, after) = rest.split_at(known.or(ends().next()).unwrap_or(rest.len()));
        keys.push(key);
        node = node.and_then(|node| child(node, key));
        match after.strip_prefix('.') {
            Some(after) => rest = after,
            None => return keys,
        }
    }
}

fn child<'a>(node: &'a Value, key: &str) -> Option<&'a Value> {
    match node {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        other => other.get(key),
    }
}

/// The value at a dotted path.
pub(crate) fn get<'a>(root: &'a Value, path: &str) -> Option<&'a Value> {
    split_path(root, path).into_iter().try_fold(root, child)
}

/// Replaces the value at a dotted path; null removes it. A name on the way becomes `{base: NAME}`.
pub(crate) fn set(root: &mut Value, path: &str, value: Value) -> Result<()> {
    let keys = split_path(root, path);
    ensure!(keys.len() <= NESTING_LIMIT && !keys.contains(&""), "`{path}` is not a path such as `workload.rate`");
    let mut node = root;
    // Under a `base`, null has to stay in the tree, to remove what the base gives.
    let mut inherits = false;
    for (depth, &key) in keys.iter().enumerate() {
        match node {
            Value::String(name) if INHERITING.contains(&keys[depth.saturating_sub(1)]) => *node = json!({"base": name}),
            Value::Object(_) | Value::Array(_) => {}
            _ if value.is_null() && !inherits => return Ok(()),
            _ => *node = Value::Object(Map::new()),
        }
        inherits |= node.get("base").is_some() && key != "base";
        let removing = value.is_null() && !inherits;
        let last = depth + 1 == keys.len();
        node = match node {
            Value::Array(items) => {
                let Some(index) = key.parse().ok().filter(|&index: &usize| index < items.len()) else {
                    bail!("`{path}`: `{key}` is not a position in a list of {}; the first is 0", items.len())
                };
                if removing && last {
                    items.remove(index);
                    return Ok(());
                }
                &mut items[index]
            }
            Value::Object(entries) => {
                if removing && (last || !entries.contains_key(key)) {
                    entries.shift_remove(key);
                    return Ok(());
                }
                entries.entry(key).or_insert(Value::Null)
            }
            _ => unreachable!("the node was made a map above"),
        };
    }
    *node = value;
    Ok(())
}

/// The keys whose value may be a bare name that stands for `{base: NAME}`.
const INHERITING: [&str; 5] = ["model", "draft_model", "hardware", "engine", "slo"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_override_replaces_removes_or_extends_a_name() {
        let mut tree = json!({"pool": {"hardware": "h100-sxm", "replicas": 2, "parallel": {"tp": 2, "pp": 2}}});
        set(&mut tree, "pool.hardware.memory", json!("1 TB")).unwrap();
        set(&mut tree, "pool.hardware.usd_per_hour", Value::Null).unwrap();
        set(&mut tree, "pool.replicas", Value::Null).unwrap();
        set(&mut tree, "pool.parallel", json!({"tp": 4})).unwrap();
        set(&mut tree, "absent.key", Value::Null).unwrap();
        let hardware = json!({"base": "h100-sxm", "memory": "1 TB", "usd_per_hour": null});
        assert_eq!(tree, json!({"pool": {"hardware": hardware, "parallel": {"tp": 4}}}));
    }

    #[test]
    fn a_name_may_have_dots() {
        let mut tree = json!({"tenants": {"team": {"priority": 1}, "team.a": {"priority": 2}}});
        set(&mut tree, "tenants.team.a.priority", json!(3)).unwrap();
        assert_eq!(tree, json!({"tenants": {"team": {"priority": 1}, "team.a": {"priority": 3}}}));
        assert_eq!(get(&tree, "tenants.team.priority"), Some(&json!(1)));
    }

    #[test]
    fn python_json_may_hold_infinity() {
        assert_eq!(parse_json(r#"{"rate": Infinity, "n": 3}"#).unwrap(), json!({"rate": null, "n": 3}));
    }
}
