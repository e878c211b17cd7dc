# A project that uses an installed Ferroflow. `cargo xtask dist --check` builds it outside the checkout.
cmake_minimum_required(VERSION 3.16)
project(UsesFerroflow CXX)
find_package(Ferroflow REQUIRED)

foreach(library tensorflow tensorflow_static)
  add_executable(with_${library} signatures.cc)
  target_compile_features(with_${library} PRIVATE cxx_std_17)
  target_link_libraries(with_${library} PRIVATE Ferroflow::${library})
endforeach()
