//! Offline, a module's write to a built-in kind is refused exactly when the server refuses it.

use serde_json::{Value, json};
use trimtab_model::schema::Catalog;
use trimtab_model::{Object, Request, Verb, write};
use trimtab_testkit::{Live, World, documents};

/// Each has a valid `object`, and merge patches of it. `container` stands for one that patches a Pod's container.
const SAMPLES: &str = r#"
object: {apiVersion: v1, kind: Pod, spec: {containers: [{name: c, image: i}], volumes: [{name: v, emptyDir: {}}]}}
patches:
  - {spec: {containers: []}}
  - {spec: {initContainers: [{name: c, image: i}]}}
  - {spec: {initContainers: [{name: d, image: i}]}}
  - {spec: {restartPolicy: Sometimes}}
  - {spec: {volumes: [{name: V, emptyDir: {}}]}}
  - {spec: {volumes: [{name: v, emptyDir: {}, configMap: {name: a}}]}}
  - {spec: {tolerations: [{key: a, effect: Never}]}}
  - {metadata: {annotations: {"a b": c}}}
  - {metadata: {annotations: {Example.com/A: c}}}
  - {container: {image: null}}
  - {container: {name: C_1}}
  - {container: {imagePullPolicy: always}}
  - {container: {ports: [{containerPort: 70000}]}}
  - {container: {ports: [{containerPort: 80, name: a-very-long-port-name}]}}
  - {container: {ports: [{containerPort: 80, name: http, protocol: UDP}]}}
  - {container: {ports: [{containerPort: 80, protocol: tcp}]}}
  - {container: {env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}}
  - {container: {env: [{name: A, value: "", valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}}
  - {container: {envFrom: [{prefix: A}]}}
  - {container: {volumeMounts: [{name: w, mountPath: /a}]}}
  - {container: {volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /b}]}}
  - {container: {readinessProbe: {periodSeconds: 1}}}
  - {container: {readinessProbe: {httpGet: {port: 80, scheme: https}}}}
  - {container: {livenessProbe: {httpGet: {port: 80}, successThreshold: 2}}}
  - {container: {resources: {limits: {memroy: 1Gi}}}}
  - {container: {resources: {limits: {example.com/gpu: 1}}}}
  - {container: {readinessProbe: {httpGet: {path: /}}}}
  - {container: {readinessProbe: {httpGet: {port: http}}}}
  - {container: {resources: {requests: {cpu: 2}, limits: {cpu: 1500m}}}}
  - {container: {resources: {requests: {memory: 1G}, limits: {memory: 1Gi}}}}
  - {container: {resources: {requests: {example.com/gpu: 1}}}}
  - {container: {resources: {requests: {kubernetes.io/a: 1}}}}
  - {container: {volumeMounts: [{name: v, mountPath: /a, subPath: /b}]}}
  - {container: {volumeMounts: [{name: v, mountPath: /a, subPath: b/../c}]}}
  - {container: {volumeMounts: [{name: v, mountPath: /a, subPath: b..c}]}}
  - {container: {env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.nme}}}]}}
  - {container: {env: [{name: A, valueFrom: {fieldRef: {fieldPath: status.podIPs}}}]}}
  - {container: {env: [{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['a']"}}}]}}
  - {spec: {initContainers: [{name: d, image: i, readinessProbe: {tcpSocket: {port: 80}}}]}}
  - {spec: {initContainers: [{name: d, image: i, restartPolicy: Always, readinessProbe: {tcpSocket: {port: 80}}}]}}
  - {spec: {tolerations: [{key: a, operator: Exists, value: b}]}}
  - {spec: {nodeSelector: {a: b c}}}
  - {spec: {nodeSelector: {a: ""}}}
  - {spec: {serviceAccountName: A_b}}
  - {spec: {dnsPolicy: None}}
  - {spec: {dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1]}}}
  - {spec: {topologySpreadConstraints: [{maxSkew: 0, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]}}
  - {spec: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]}}
  - {spec: {topologySpreadConstraints: [{maxSkew: 1, topologyKey: a}]}}
  - {spec: {volumes: [{name: v, configMap: {optional: true}}]}}
  - {spec: {volumes: [{name: v, secret: {optional: true}}]}}
  - {spec: {volumes: [{name: v, persistentVolumeClaim: {readOnly: true}}]}}
  - {spec: {volumes: [{name: v, configMap: {name: a, defaultMode: 644}}]}}
  - {spec: {volumes: [{name: v, secret: {secretName: a, defaultMode: 420}}]}}
---
object:
  apiVersion: apps/v1
  kind: Deployment
  spec:
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
patches:
  - {spec: {minReadySeconds: 600}}
  - {spec: {minReadySeconds: 600, progressDeadlineSeconds: 601}}
  - {spec: {template: {spec: {activeDeadlineSeconds: 5}}}}
  - {spec: {template: {spec: {ephemeralContainers: [{name: d, image: i}]}}}}
---
object:
  apiVersion: apps/v1
  kind: StatefulSet
  spec:
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, volumeMounts: [{name: v, mountPath: /a}]}]}}
    volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
patches:
  - {spec: {replicas: -1}}
  - {spec: {selector: null}}
  - {spec: {selector: {matchLabels: {a: c}}}}
  - {spec: {template: {spec: {restartPolicy: Never}}}}
---
object: {apiVersion: batch/v1, kind: Job, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}
patches:
  - {spec: {backoffLimit: -1}}
  - {spec: {completionMode: Indexed}}
  - {spec: {completionMode: Indexed, parallelism: 2}}
  - {spec: {template: {spec: {restartPolicy: null}}}}
---
object:
  apiVersion: batch/v1
  kind: CronJob
  spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}}
patches:
  - {spec: {schedule: "* * * *"}}
  - {spec: {schedule: "*/5 * * * *"}}
  - {spec: {schedule: "61 * * * *"}}
  - {spec: {schedule: "0 0 * * 7"}}
  - {spec: {schedule: "0-30/90 1,2 ? JAN MON-FRI"}}
  - {spec: {schedule: "@reboot"}}
  - {spec: {concurrencyPolicy: Never}}
---
object: {apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}
patches:
  - {spec: {ports: null}}
  - {spec: {ports: null, clusterIP: None}}
  - {spec: {ports: [{port: 80}, {port: 81}]}}
  - {spec: {ports: [{port: 80, targetPort: 0}]}}
  - {spec: {ports: [{port: 80, nodePort: 30001}]}}
  - {spec: {type: ExternalName}}
  - {spec: {type: LoadBalancer, clusterIP: None}}
  - {spec: {selector: {a: b c}}}
---
object: {apiVersion: v1, kind: ConfigMap, data: {a.b_c-D: x}}
patches: [{data: {a/b: x}}, {binaryData: {a.b_c-D: eA==}}]
---
object: {apiVersion: v1, kind: Secret, stringData: {tls.crt: x}}
patches: [{data: {a: "not base64!"}}, {data: {a: "eHh4\neA=="}}, {type: kubernetes.io/tls}, {type: kubernetes.io/tls, stringData: {tls.key: ""}}]
---
object: {apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
patches: [{spec: {accessModes: [RWO]}}, {spec: {resources: null}}, {spec: {resources: {requests: {storage: "0"}}}}]
---
object: {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 1}}
patches: [{spec: {maxUnavailable: 1}}, {spec: {minAvailable: "1"}}, {spec: {minAvailable: 50%}}, {spec: {minAvailable: 110%}}]
---
object: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
patches:
  - {spec: {minReplicas: 3}}
  - {spec: {maxReplicas: null}}
  - {spec: {metrics: [{type: Resource}]}}
  - {spec: {metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]}}
---
object: {apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}
patches:
  - {spec: {defaultBackend: null}}
  - {spec: {defaultBackend: {service: {port: null}}}}
  - {spec: {rules: [{host: A.example}]}}
  - {spec: {rules: [{host: "*.a.example"}]}}
  - {spec: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a}}}]}}]}}
  - {spec: {rules: [{http: {paths: [{path: /, backend: {service: {name: a, port: {number: 80}}}}]}}]}}
  - {spec: {rules: [{http: {paths: [{path: a, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]}}
---
object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
patches: [{rules: [{resources: [pods], verbs: [get]}]}, {rules: []}]
---
object: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: Role, name: a}, subjects: [{kind: ServiceAccount, name: a}]}
patches:
  - {roleRef: {kind: role}}
  - {roleRef: {apiGroup: rbac.authorization.k8s.io/v1}}
  - {subjects: [{kind: Person, name: a}]}
  - {subjects: [{kind: ServiceAccount, name: a, apiGroup: rbac.authorization.k8s.io}]}
  - {subjects: [{kind: User, name: a, apiGroup: rbac.authorization.k8s.io}]}
  - {subjects: [{kind: User, name: a, apiGroup: v1}]}
---
object: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}}}
patches:
  - {spec: {policyTypes: [ingress]}}
  - {spec: {ingress: [{from: [{ipBlock: {cidr: 192.0.2.1}}]}]}}
  - {spec: {egress: [{to: [{ipBlock: {cidr: 192.0.2.0/24}}], ports: [{port: 53, protocol: UDP}]}]}}
  - {spec: {egress: [{to: [{ipBlock: {cidr: "::/0"}}]}]}}
  - {spec: {egress: [{ports: [{port: 53, protocol: udp}]}]}}
"#;

fn patched(object: &Value, patch: &Value) -> Value {
    let mut object = object.clone();
    match patch.get("container") {
        Some(patch) => json_patch::merge(&mut object["spec"]["containers"][0], patch),
        None => json_patch::merge(&mut object, patch),
    }
    object["metadata"]["name"] = "a".into();
    object
}

/// The object after a module's write, or the refusal.
fn offline(old: Option<&Value>, object: &Value, verb: Verb) -> Result<Value, String> {
    let key = Object::key_of("", object).unwrap();
    let info = Catalog::default().get(&key.kind);
    let request = Request::new("trimtab/m", key, verb);
    let new = write::perform(&info, old, &request).unwrap().object;
    write::check(&info, &request, old, &new).map_err(|refusal| refusal.message)?;
    Ok(new)
}

fn on_server(live: &Live, verb: &str, object: &Value) -> Result<String, String> {
    let args = [
        "-n",
        live.namespace(),
        verb,
        "--dry-run=server",
        "--validate=false",
        "-o",
        "json",
        "-f",
        "-",
    ];
    live.plane.try_kubectl(&args, &object.to_string())
}

#[test]
fn a_new_object_is_refused_as_by_the_server() {
    let Some(live) = Live::new() else { return };
    let mut disagreements = Vec::new();
    for sample in documents(SAMPLES) {
        let valid = patched(&sample["object"], &json!({}));
        on_server(&live, "create", &valid).unwrap();
        let patches = sample["patches"].as_array().unwrap().iter();
        for object in patches
            .map(|patch| patched(&valid, patch))
            .chain([valid.clone()])
        {
            let ours = offline(None, &object, Verb::Create(object.clone())).err();
            let theirs = on_server(&live, "create", &object).err();
            if ours.is_some() != theirs.is_some() {
                disagreements.push(format!(
                    "{object}: {ours:?}, and the server says {theirs:?}"
                ));
            }
        }
    }
    assert!(disagreements.is_empty(), "{disagreements:#?}");
}

#[test]
fn an_update_of_a_pod_is_refused_as_by_the_server() {
    let Some(mut live) = Live::new() else { return };
    live.create(&patched(&documents(SAMPLES)[0]["object"], &json!({})).to_string());
    let old = live.get("Pod/a");
    let mut tolerations = old["spec"]["tolerations"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    tolerations.push(json!({"key": "a", "operator": "Exists"}));
    for (patch, is_refused) in [
        (json!({"container": {"image": "other"}}), false),
        (
            json!({"spec": {"activeDeadlineSeconds": 5, "tolerations": tolerations}}),
            false,
        ),
        (
            json!({"container": {"env": [{"name": "A", "value": "a"}]}}),
            true,
        ),
        (json!({"spec": {"nodeSelector": {"a": "b"}}}), true),
    ] {
        let mut new = patched(&old, &patch);
        new["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("resourceVersion");
        let verb = Verb::MergePatch(json!({"spec": new["spec"]}));
        assert_eq!(
            offline(Some(&old), &new, verb).is_err(),
            is_refused,
            "{patch}"
        );
        assert_eq!(
            on_server(&live, "replace", &new).is_err(),
            is_refused,
            "{patch}"
        );
    }
}

#[test]
fn empty_values_are_stored_as_by_the_server() {
    let Some(live) = Live::new() else { return };
    let objects = "
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {podSelector: {}, ingress: [{}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: null, b: c}}";
    for (object, part) in documents(objects).iter().zip(["spec", "data"]) {
        let ours = offline(None, object, Verb::Create(object.clone())).unwrap();
        let theirs: Value = on_server(&live, "create", object).unwrap().parse().unwrap();
        assert_eq!(ours[part], theirs[part]);
    }
}
