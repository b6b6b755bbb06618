apiVersion: v2
name: legato
description: A streaming text-to-speech server whose audio starts early and does not stutter
type: application
version: 0.3.0
appVersion: 0.3.0
# gRPC probes
kubeVersion: ">=1.27.0-0"
