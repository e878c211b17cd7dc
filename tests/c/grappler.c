// experimental/grappler/grappler.h.
#include "tensorflow/c/experimental/grappler/grappler.h"

#include "graphs.h"

static void ops_and_functions_are_looked_up(void) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output x = placeholder(graph, "argument");
  TF_Function *function = TF_GraphToFunction(graph, "same", 0, -1, NULL, 1, &x, 1, &x, NULL, NULL, NULL, status);
  TF_GraphCopyFunction(graph, function, NULL, status);
  TF_Buffer *bytes = graph_def(graph), *signature = TF_NewBuffer(), *op = TF_NewBuffer();
  TF_FunctionLibraryDefinition *library = TF_NewFunctionLibraryDefinition(bytes, status);
  CHECK_OK();
  TF_LookUpOpDef(library, "Absent", op, status);
  CHECK_ERROR(TF_NOT_FOUND, "Op type not registered 'Absent'");
  TF_LookUpOpDef(library, "MatMul", op, status);
  TF_LookUpOpDef(library, "same", signature, status);
  CHECK(contains(op, "transpose_a") && contains(signature, "argument"));
  CHECK(!TF_NewFunctionLibraryDefinition(&(TF_Buffer){"\xff", 1, NULL}, status));
  CHECK_ERROR(TF_INVALID_ARGUMENT, "Unparseable");
  TF_DeleteFunctionLibraryDefinition(library);
  TF_DeleteBuffer(op);
  TF_DeleteBuffer(signature);
  TF_DeleteBuffer(bytes);
  TF_DeleteFunction(function);
  TF_DeleteGraph(graph);
}

#define REFUSED(call) (call, CHECK_ERROR(TF_UNIMPLEMENTED, "optimiser plugins"))

static void what_needs_an_optimiser_is_unimplemented(void) {
  TF_GraphProperties *properties = TF_NewGraphProperties(NULL);
  CHECK(properties == NULL);
  REFUSED(TF_GetNodesToPreserveListSize(NULL, NULL, NULL, status));
  REFUSED(TF_GetNodesToPreserveList(NULL, NULL, NULL, 0, NULL, 0, status));
  REFUSED(TF_GetFetchNodesListSize(NULL, NULL, NULL, status));
  REFUSED(TF_GetFetchNodesList(NULL, NULL, NULL, 0, NULL, 0, status));
  REFUSED(TF_InferStatically(properties, 0, 0, 0, 0, status));
  REFUSED(TF_GetInputPropertiesListSize(properties, "x", NULL, status));
  REFUSED(TF_GetInputPropertiesList(properties, "x", NULL, 0, status));
  REFUSED(TF_GetOutputPropertiesListSize(properties, "x", NULL, status));
  REFUSED(TF_GetOutputPropertiesList(properties, "x", NULL, 0, status));
  TF_DeleteGraphProperties(properties);
}

int main(void) {
  RUN(ops_and_functions_are_looked_up);
  if (FERROFLOW) RUN(what_needs_an_optimiser_is_unimplemented);
  return finish();
}
