// Where eager ops run. Many threads may use one at once.
typedef struct TFE_Context TFE_Context;
// A tensor on a device, which may still be being computed. Many threads may use one at once.
typedef struct TFE_TensorHandle TFE_TensorHandle;
// An op or a function call that is being described. Not safe to share between threads.
typedef struct TFE_Op TFE_Op;

// What happens to an input that is not on its op's device.
typedef enum TFE_ContextDevicePlacementPolicy {
  // The op fails.
  TFE_DEVICE_PLACEMENT_EXPLICIT = 0,
  // The input is copied, with a warning on standard error.
  TFE_DEVICE_PLACEMENT_WARN = 1,
  // The input is copied. This is the default.
  TFE_DEVICE_PLACEMENT_SILENT = 2,
  // An int32 input is copied, and any other fails the op.
  TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32 = 3
} TFE_ContextDevicePlacementPolicy;
