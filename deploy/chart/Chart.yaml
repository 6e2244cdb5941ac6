apiVersion: v2
name: bailiff
description: Evicts Kubernetes pods in time, takes the fewest it can, and lets you preview, veto and stop it
type: application
# Field selectors on custom resources are on from 1.31.
kubeVersion: ">=1.31.0-0"
# `make manifests` copies both versions from Cargo.toml.
version: 0.2.0
appVersion: 0.2.0
