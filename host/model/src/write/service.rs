//! What the server keeps and drops when a Service is updated, beside what the request says.

use serde_json::Value;

use super::defaults::is_reachable_from_outside;
use super::fields::field_path;
use super::{Effect, copy_field, remove};

/// An update that leaves these out gets the old values back.
const ALLOCATED: [&str; 4] = ["clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"];

/// Finishes `new`, an update of the Service `old`. Both have their defaults.
pub(super) fn prepare_update(old: &Value, new: &mut Value) {
    drop_unused(old, new);
    if new["spec"].is_object() && new["spec"]["type"] != "ExternalName" {
        for name in ALLOCATED {
            if new["spec"][name].is_null() {
                copy_field(&old["spec"], &mut new["spec"], name);
            }
        }
    }
}

/// Removes from `new` what it has from the Service `old`, and its type has no use for.
pub(super) fn drop_unused(old: &Value, new: &mut Value) {
    let old = &old["spec"];
    let Some(new) = new.get_mut("spec").filter(|spec| spec.is_object()) else {
        return;
    };

    if new["type"] == "ExternalName" {
        for name in ALLOCATED {
            drop_unchanged(old, new, name);
        }
        drop_unchanged(old, new, "internalTrafficPolicy");
    }
    if !is_reachable_from_outside(new) {
        drop_unchanged(old, new, "externalTrafficPolicy");
    }
    if new["type"] != "LoadBalancer" {
        drop_unchanged(old, new, "allocateLoadBalancerNodePorts");
        drop_unchanged(old, new, "loadBalancerClass");
    }
    if new["type"] != "LoadBalancer" || new["externalTrafficPolicy"] != "Local" {
        drop_unchanged(old, new, "healthCheckNodePort");
    }
    if has_node_ports(old) && !has_node_ports(new) {
        drop_unchanged_node_ports(old, new);
    }
}

fn has_node_ports(spec: &Value) -> bool {
    spec["type"] == "NodePort" || spec["type"] == "LoadBalancer"
}

fn drop_unchanged_node_ports(old: &Value, new: &mut Value) {
    let old_ports = old["ports"].as_array().into_iter().flatten();
    let numbers = Vec::from_iter(old_ports.map(|port| &port["nodePort"]));
    if let Some(Value::Array(ports)) = new.get_mut("ports") {
        for port in ports {
            if numbers.contains(&&port["nodePort"]) {
                remove(port, "nodePort");
            }
        }
    }
}

/// A field that the new type has no use for goes, unless this very update has set it.
fn drop_unchanged(old: &Value, new: &mut Value, name: &str) {
    if old[name] == new[name] {
        remove(new, name);
    }
}

/// Says which value an apply means to remove, and the server would keep, if a new Service would lack it.
pub fn value_that_stays(effect: &Effect) -> Option<&'static str> {
    let object = &effect.after.value;
    let spec = &object["spec"];
    let is_released = |name| effect.released.contains(&field_path(&["spec", name]));
    if object["apiVersion"] != "v1" || object["kind"] != "Service" {
        return None;
    }

    if is_released("clusterIP") && spec["clusterIP"] == "None" {
        return Some(
            "spec.clusterIP would stay None, since the server never gives a headless Service an \
             address; delete the Service to have it made again",
        );
    }
    let is_dual_stack =
        spec["ipFamilyPolicy"].is_string() && spec["ipFamilyPolicy"] != "SingleStack";
    if is_released("ipFamilyPolicy") && is_dual_stack {
        return Some(
            "spec.ipFamilyPolicy would stay as it is, since the server keeps it when it is left \
             out; set it to SingleStack",
        );
    }
    None
}

/// Removes the addresses and ports that a dry run has made up for a Service. The real write gets others.
///
/// `is_given` says whether the request or the stored object has the value.
pub fn hide_allocated(result: &mut Value, is_given: impl Fn(&str) -> bool) {
    if result["apiVersion"] != "v1" || result["kind"] != "Service" {
        return;
    }
    let spec = &mut result["spec"];
    if !is_given("/spec/clusterIP") && !is_given("/spec/clusterIPs") {
        remove(spec, "clusterIP");
        remove(spec, "clusterIPs");
    }
    if !is_given("/spec/healthCheckNodePort") {
        remove(spec, "healthCheckNodePort");
    }
    if let Some(Value::Array(ports)) = spec.get_mut("ports") {
        for (index, port) in ports.iter_mut().enumerate() {
            if !is_given(&format!("/spec/ports/{index}/nodePort")) {
                remove(port, "nodePort");
            }
        }
    }
}
