// No function takes one.
typedef struct TF_CoordinationServiceAgent TF_CoordinationServiceAgent;
