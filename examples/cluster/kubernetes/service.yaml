apiVersion: v1
kind: Service
metadata:
  name: warren
spec:
  selector: { app.kubernetes.io/name: warren }
  ports:
    - { name: http, port: 80, targetPort: http }
