// The operation whose shapes are being inferred. It is valid until the shape function returns.
typedef struct TF_ShapeInferenceContext TF_ShapeInferenceContext;
