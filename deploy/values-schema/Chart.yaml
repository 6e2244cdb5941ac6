apiVersion: v2
name: values-schema
description: Never installed. `make manifests` renders it to write the chart's values.schema.json
version: 0.0.0
