apiVersion: v2
name: unclone
description: A fleet of microVM sandbox nodes, one on each chosen Kubernetes node
type: application
version: 0.1.0
appVersion: 0.1.0
