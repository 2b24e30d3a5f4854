//! A CRD's structural schema: all that it says about defaults, pruning and valid values.
//!
//! Reading one compiles nothing. A pattern or a rule is compiled when a value first meets it.

use std::collections::BTreeMap;

use serde_json::Value;
use trimtab_cel::formats;

use super::{ListType, Rule, openapi};
use crate::validation::LazyPattern;

/// What one version of a CRD asks of its objects.
#[derive(Debug)]
pub(crate) struct Definition {
    pub root: Structural,
    /// False for a CRD with `preserveUnknownFields`.
    pub prunes: bool,
    pub scale: Option<Scale>,
}

/// The fields behind the scale subresource, as paths such as `.spec.replicas`.
#[derive(Debug)]
pub(crate) struct Scale {
    pub spec_replicas: String,
    pub status_replicas: String,
    pub label_selector: Option<String>,
}

impl Scale {
    pub fn read(scale: &Value) -> Option<Self> {
        Some(Self {
            spec_replicas: text(&scale["specReplicasPath"])?,
            status_replicas: text(&scale["statusReplicasPath"])?,
            label_selector: text(&scale["labelSelectorPath"]),
        })
    }
}

/// The schema of one value.
#[derive(Debug, Default)]
pub(crate) struct Structural {
    /// Empty if any type will do.
    pub type_name: String,
    pub int_or_string: bool,
    pub nullable: bool,
    pub default: Option<Value>,
    pub preserves_unknown_fields: bool,
    pub embedded_resource: bool,

    pub properties: BTreeMap<String, Structural>,
    pub additional_properties: AdditionalProperties,
    pub required: Vec<String>,
    pub property_count: Count,

    pub items: Option<Box<Structural>>,
    pub list_type: ListType,
    pub item_count: Count,

    pub length: Count,
    pub pattern: Option<LazyPattern>,
    /// None too for a format that the server ignores, such as `int32`.
    pub format: Option<String>,

    pub minimum: Option<Bound>,
    pub maximum: Option<Bound>,
    pub multiple_of: Option<f64>,

    pub allowed_values: Vec<Value>,
    pub all_of: Vec<Structural>,
    pub any_of: Vec<Structural>,
    pub one_of: Vec<Structural>,
    pub not: Option<Box<Structural>>,

    pub rules: Vec<Rule>,
    /// Whether it has rules, or a field or an item inside it has.
    pub has_rules: bool,
}

#[derive(Debug, Default)]
pub(crate) enum AdditionalProperties {
    #[default]
    Unstated,
    Allowed,
    Forbidden,
    Schema(Box<Structural>),
}

/// Limits on how many characters, items or properties a value has.
#[derive(Debug, Default)]
pub(crate) struct Count {
    pub min: Option<usize>,
    pub max: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Bound {
    pub limit: f64,
    pub exclusive: bool,
}

impl Structural {
    /// Reads an `openAPIV3Schema`, or a kind's schema as the server publishes it.
    pub fn read(schema: &Value) -> Self {
        // The server publishes `metadata` as a reference. Nothing else in a CRD can be one.
        if openapi::reference(schema).is_some() {
            return Self {
                preserves_unknown_fields: true,
                ..Self::default()
            };
        }
        let mut properties = BTreeMap::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            properties.insert(name.clone(), Self::read(property));
        }
        let additional_properties = match &schema["additionalProperties"] {
            Value::Null => AdditionalProperties::Unstated,
            Value::Bool(true) => AdditionalProperties::Allowed,
            Value::Bool(false) => AdditionalProperties::Forbidden,
            inner => AdditionalProperties::Schema(Box::new(Self::read(inner))),
        };
        let mut structural = Self {
            type_name: text(&schema["type"]).unwrap_or_default(),
            int_or_string: schema["x-kubernetes-int-or-string"] == true,
            nullable: schema["nullable"] == true,
            default: schema
                .get("default")
                .filter(|default| !default.is_null())
                .cloned(),
            preserves_unknown_fields: schema["x-kubernetes-preserve-unknown-fields"] == true,
            embedded_resource: schema["x-kubernetes-embedded-resource"] == true,
            properties,
            additional_properties,
            required: list(&schema["required"]).iter().filter_map(text).collect(),
            property_count: count(&schema["minProperties"], &schema["maxProperties"]),
            items: Self::read_boxed(&schema["items"]),
            list_type: openapi::list_type(schema),
            item_count: count(&schema["minItems"], &schema["maxItems"]),
            length: count(&schema["minLength"], &schema["maxLength"]),
            pattern: text(&schema["pattern"]).map(LazyPattern::new),
            format: text(&schema["format"])
                .filter(|format| formats::is_valid(format, "").is_some()),
            minimum: bound(&schema["minimum"], &schema["exclusiveMinimum"]),
            maximum: bound(&schema["maximum"], &schema["exclusiveMaximum"]),
            multiple_of: schema["multipleOf"].as_f64(),
            allowed_values: list(&schema["enum"]).to_vec(),
            all_of: list(&schema["allOf"]).iter().map(Self::read).collect(),
            any_of: list(&schema["anyOf"]).iter().map(Self::read).collect(),
            one_of: list(&schema["oneOf"]).iter().map(Self::read).collect(),
            not: Self::read_boxed(&schema["not"]),
            rules: list(&schema["x-kubernetes-validations"])
                .iter()
                .filter_map(Rule::read)
                .collect(),
            has_rules: false,
        };
        structural.has_rules = !structural.rules.is_empty()
            || structural
                .properties
                .values()
                .any(|property| property.has_rules)
            || structural
                .map_values()
                .is_some_and(|values| values.has_rules)
            || structural
                .items
                .as_ref()
                .is_some_and(|items| items.has_rules);
        structural
    }

    fn read_boxed(schema: &Value) -> Option<Box<Self>> {
        schema.is_object().then(|| Box::new(Self::read(schema)))
    }

    /// The schema of the value under the key `name`, if there is one.
    pub fn field(&self, name: &str) -> Option<&Self> {
        self.properties.get(name).or(self.map_values())
    }

    /// The schema of the values, if this is a map and not a struct.
    pub fn map_values(&self) -> Option<&Self> {
        match &self.additional_properties {
            AdditionalProperties::Schema(schema) => Some(schema),
            _ => None,
        }
    }

    /// Whether validation refuses a null here.
    pub fn refuses_null(&self) -> bool {
        !self.nullable && (self.int_or_string || !self.type_name.is_empty())
    }
}

pub(super) fn text(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(String::from)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn count(min: &Value, max: &Value) -> Count {
    let read = |limit: &Value| usize::try_from(limit.as_u64()?).ok();
    Count {
        min: read(min),
        max: read(max),
    }
}

fn bound(limit: &Value, exclusive: &Value) -> Option<Bound> {
    Some(Bound {
        limit: limit.as_f64()?,
        exclusive: *exclusive == true,
    })
}
