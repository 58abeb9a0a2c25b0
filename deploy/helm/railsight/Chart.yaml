apiVersion: v2
name: railsight
description: Tells whether an RDMA fabric is fit for the next job, and if not, what to fix
type: application
version: 0.1.0
appVersion: 0.1.0
# Scheduling gates are stable from here.
kubeVersion: ">=1.30.0-0"
keywords: [rdma, infiniband, roce, nccl, gpu]
