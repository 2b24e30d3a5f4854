apiVersion: example.com/v1
kind: WebApp
metadata: {name: shop}
spec: {image: "registry.example/shop:1", replicas: 2}
