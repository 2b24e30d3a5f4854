# One Website. Its CRD comes with the module.
apiVersion: example.com/v1
kind: Website
metadata:
  name: shop
spec:
  image: registry.example/shop:1
  port: 8080
