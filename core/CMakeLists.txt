cmake_minimum_required(VERSION 3.21)
project(lb25519 VERSION 0.1.0 DESCRIPTION "X25519 and Ed25519" LANGUAGES C ASM)
include(GNUInstallDirs)

if(PROJECT_IS_TOP_LEVEL)
  enable_testing()
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_compile_options(-ffixed-x18) # a platform may own it, so it cannot be wiped and must never hold a secret
endif()

# Compiles sources into both libraries.
function(add_part part)
  add_library(${part} OBJECT ${ARGN})
  target_include_directories(${part} PRIVATE include lib)
  # Lazy binding would save registers that hold secrets far down the stack.
  target_compile_options(${part} PRIVATE -fno-plt)
  target_sources(lb25519 PRIVATE $<TARGET_OBJECTS:${part}>)
  target_sources(lb25519_static PRIVATE $<TARGET_OBJECTS:${part}>)
endfunction()

function(add_kernels)
  list(TRANSFORM ARGN REPLACE ".+" "lib/generated/\\0.S" OUTPUT_VARIABLE sources)
  add_part(lb25519_kernels ${sources})
  set_target_properties(lb25519_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # linters would read them as C
endfunction()

# KERNELS names the assembly under the field contract, MULTIPLY the C behind lib/multiply.h, and FLAGS the
# instruction sets that the CPU is known to have.
function(add_backend name)
  cmake_parse_arguments(PARSE_ARGV 1 backend "" "KERNELS;INVERT" "MULTIPLY;FLAGS")
  set(backends ${backends} ${name} PARENT_SCOPE)
  string(MAKE_C_IDENTIFIER ${name} id)
  add_part(lb25519_${id} lib/curve.c ${backend_MULTIPLY})
  add_part(lb25519_${id}_hash lib/sha512_blocks.c lib/wipe.c)
  target_compile_options(lb25519_${id}_hash PRIVATE ${backend_FLAGS})
  set(definitions LB_BACKEND=${id} LB_BACKEND_NAME="${name}" LB_INVERT=${backend_INVERT})
  if(backend_KERNELS)
    list(APPEND definitions LB_KERNELS=${backend_KERNELS})
  endif()
  set_property(TARGET lb25519_${id} lb25519_${id}_hash APPEND PROPERTY COMPILE_DEFINITIONS ${definitions})
endfunction()

add_library(lb25519 SHARED)
add_library(lb25519_static STATIC)
set_target_properties(lb25519_static PROPERTIES OUTPUT_NAME lb25519)
if(NOT SKBUILD) # a wheel cannot hold symbolic links
  set_target_properties(lb25519 PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
foreach(library lb25519 lb25519_static)
  target_include_directories(${library} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

add_part(lb25519_common lib/backend.c lib/ed25519.c lib/invert.c lib/scalar.c lib/scalar_vartime.c lib/sha512.c
  lib/x25519.c lib/generated/constants.c)
add_backend(portable INVERT lb_invert MULTIPLY lib/multiply_scalar.c lib/steps.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64)$")
  add_kernels(field_x86 steps_adx invert_x86 ladder_ifma comb_ifma verify_ifma)
  add_backend(x86-64 KERNELS x86_64 INVERT lb_invert MULTIPLY lib/multiply_scalar.c lib/steps.c)
  add_backend(adx KERNELS adx INVERT lb_adx_invert MULTIPLY lib/multiply_scalar.c FLAGS -mbmi -mbmi2 -mavx2)
  add_backend(ifma KERNELS adx INVERT lb_adx_invert FLAGS -mbmi -mbmi2 -mavx512vl -mavx512bw)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_kernels(field_arm64)
  add_backend(arm64 KERNELS arm64 INVERT lb_invert MULTIPLY lib/multiply_scalar.c lib/steps.c)
  add_backend(arm64-karatsuba KERNELS arm64_karatsuba INVERT lb_invert MULTIPLY lib/multiply_scalar.c lib/steps.c)
endif()

include(cmake/install.cmake)
add_subdirectory(tests)
add_subdirectory(bench EXCLUDE_FROM_ALL)
if(SKBUILD)
  add_subdirectory(python)
endif()
