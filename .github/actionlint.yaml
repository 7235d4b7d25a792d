self-hosted-runner:
  labels: [rtx]
