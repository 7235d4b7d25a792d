"""The games that MINT and the playbook learner are measured on, as Gymnasium environments."""
