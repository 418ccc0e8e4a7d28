# Provides the targets OpenSSL::SSL, OpenSSL::Crypto and liboqs, and bundles OpenSSL with the package.
set(LASTBYTE_DEPENDENCIES ${PROJECT_SOURCE_DIR}/build/dependencies CACHE PATH "Where fetched dependencies are kept")
set(LASTBYTE_LIBOQS_SOURCE ${LASTBYTE_DEPENDENCIES}/liboqs CACHE PATH "liboqs source, 0.13 or newer")

execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/fetch.py ${LASTBYTE_DEPENDENCIES}
                COMMAND_ERROR_IS_FATAL ANY)

set(OPENSSL_ROOT_DIR ${LASTBYTE_DEPENDENCIES}/openssl)
find_package(OpenSSL 3.5 REQUIRED GLOBAL)

include(ExternalProject)
set(liboqs_prefix ${LASTBYTE_DEPENDENCIES}/liboqs-built)
ExternalProject_Add(liboqs_build
    SOURCE_DIR ${LASTBYTE_LIBOQS_SOURCE}
    PREFIX ${liboqs_prefix}
    LIST_SEPARATOR ,
    CMAKE_ARGS
        -DCMAKE_BUILD_TYPE=Release
        -DCMAKE_INSTALL_PREFIX=${liboqs_prefix}
        -DCMAKE_INSTALL_LIBDIR=lib
        -DCMAKE_INSTALL_MESSAGE=NEVER
        -DCMAKE_POSITION_INDEPENDENT_CODE=ON
        -DOQS_BUILD_ONLY_LIB=ON
        -DOQS_DIST_BUILD=ON
        -DOQS_USE_OPENSSL=OFF
        # Several other schemes of this release have had security fixes since.
        -DOQS_MINIMAL_BUILD=KEM_ml_kem_512,KEM_ml_kem_768,KEM_ml_kem_1024,SIG_ml_dsa_44,SIG_ml_dsa_65,SIG_ml_dsa_87
    LOG_CONFIGURE ON LOG_BUILD ON LOG_OUTPUT_ON_FAILURE ON
    BUILD_BYPRODUCTS ${liboqs_prefix}/lib/liboqs.a)
file(MAKE_DIRECTORY ${liboqs_prefix}/include)
add_library(liboqs STATIC IMPORTED GLOBAL)
set_target_properties(liboqs PROPERTIES IMPORTED_LOCATION ${liboqs_prefix}/lib/liboqs.a
                                        INTERFACE_INCLUDE_DIRECTORIES ${liboqs_prefix}/include)
add_dependencies(liboqs liboqs_build)

install(FILES ${OPENSSL_ROOT_DIR}/lib/libssl.so.3 ${OPENSSL_ROOT_DIR}/lib/libcrypto.so.3 TYPE LIB)
install(PROGRAMS ${OPENSSL_ROOT_DIR}/bin/openssl TYPE BIN)
install(DIRECTORY ${OPENSSL_ROOT_DIR}/include/openssl TYPE INCLUDE)
# A wheel holds no symbolic links, so linker scripts stand in for them.
foreach(library ssl crypto)
    file(CONFIGURE OUTPUT lib${library}.so CONTENT "INPUT(lib${library}.so.3)\n")
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lib${library}.so TYPE LIB)
endforeach()
