# find_package(Ferroflow) defines Ferroflow::tensorflow (shared) and Ferroflow::tensorflow_static.
if(NOT TARGET Ferroflow::tensorflow)
  get_filename_component(_ferroflow_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

  add_library(Ferroflow::tensorflow SHARED IMPORTED)
  set_target_properties(Ferroflow::tensorflow PROPERTIES
    IMPORTED_LOCATION "${_ferroflow_prefix}/lib/libtensorflow.so.@VERSION@"
    IMPORTED_SONAME libtensorflow.so.2
    INTERFACE_INCLUDE_DIRECTORIES "${_ferroflow_prefix}/include")

  add_library(Ferroflow::tensorflow_static STATIC IMPORTED)
  set_target_properties(Ferroflow::tensorflow_static PROPERTIES
    IMPORTED_LOCATION "${_ferroflow_prefix}/lib/libtensorflow.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_ferroflow_prefix}/include"
    INTERFACE_LINK_LIBRARIES "m;dl;pthread")

  unset(_ferroflow_prefix)
endif()
