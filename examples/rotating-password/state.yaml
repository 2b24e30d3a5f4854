# A ServiceAccount that asks for a password.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: reports
  labels: {example.com/password: ""}
