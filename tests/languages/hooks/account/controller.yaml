apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata: {name: accounts}
spec:
  resources:
    - apiVersion: v1
      resource: services
      annotationSelector: {matchExpressions: [{key: account, operator: Exists}]}
  attachments:
    - {apiVersion: v1, resource: serviceaccounts, updateStrategy: {method: InPlace}}
  hooks:
    sync: {webhook: {url: "http://accounts.example/sync"}}
    finalize: {webhook: {url: "http://accounts.example/finalize"}}
    customize: {webhook: {url: "http://accounts.example/customize"}}
