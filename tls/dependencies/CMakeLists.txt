# Provides the targets OpenSSL::SSL, OpenSSL::Crypto, liboqs and quic_libraries, and bundles OpenSSL.
set(LASTBYTE_DEPENDENCIES ${PROJECT_SOURCE_DIR}/build/dependencies CACHE PATH "Where fetched dependencies are kept")
set(LASTBYTE_LIBOQS_SOURCE ${LASTBYTE_DEPENDENCIES}/liboqs CACHE PATH "liboqs source, 0.13 or newer")
set(LASTBYTE_NGTCP2_SOURCE ${LASTBYTE_DEPENDENCIES}/ngtcp2 CACHE PATH "ngtcp2 source, 1.25")
set(LASTBYTE_NGHTTP3_SOURCE ${LASTBYTE_DEPENDENCIES}/nghttp3 CACHE PATH "nghttp3 source, 1.18")

execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/fetch.py ${LASTBYTE_DEPENDENCIES}
                COMMAND_ERROR_IS_FATAL ANY)

set(OPENSSL_ROOT_DIR ${LASTBYTE_DEPENDENCIES}/openssl)
find_package(OpenSSL 3.5 REQUIRED GLOBAL)

include(liboqs.cmake)
include(quic.cmake)

install(FILES ${OPENSSL_ROOT_DIR}/lib/libssl.so.3 ${OPENSSL_ROOT_DIR}/lib/libcrypto.so.3 TYPE LIB)
install(PROGRAMS ${OPENSSL_ROOT_DIR}/bin/openssl TYPE BIN)
install(DIRECTORY ${OPENSSL_ROOT_DIR}/include/openssl TYPE INCLUDE)
# A wheel holds no symbolic links, so linker scripts stand in for them.
foreach(library ssl crypto)
    file(CONFIGURE OUTPUT lib${library}.so CONTENT "INPUT(lib${library}.so.3)\n")
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lib${library}.so TYPE LIB)
endforeach()

# What Python declares and C must know too.
file(GLOB schema_sources ${PROJECT_SOURCE_DIR}/schema/src/lastbyte/schema/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS declared.py ${schema_sources})
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/include)
execute_process(
    COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/schema/src
            ${Python_EXECUTABLE} -BS ${CMAKE_CURRENT_SOURCE_DIR}/declared.py
            ${CMAKE_CURRENT_BINARY_DIR}/include/declared.h
    COMMAND_ERROR_IS_FATAL ANY)
add_library(declared INTERFACE)
target_include_directories(declared INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/include)
