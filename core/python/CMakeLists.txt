# scikit-build-core names the folder even where it is missing, and FindPython then fails outright.
if(NOT EXISTS "${Python_INCLUDE_DIR}/Python.h")
  message(STATUS "No Python.h (package python3-dev): lastbyte.core is left out. Sweeps do not need it.")
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(lb25519_python MODULE module.c)
set_target_properties(lb25519_python PROPERTIES OUTPUT_NAME _lb25519 SUFFIX .abi3.so)
target_compile_definitions(lb25519_python PRIVATE Py_LIMITED_API=0x030b0000)
target_link_libraries(lb25519_python PRIVATE lb25519_static)
target_link_options(lb25519_python PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS lb25519_python DESTINATION lastbyte/core)
