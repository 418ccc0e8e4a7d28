# Builds liboqs once for all our build folders, and always in a new folder: a minimal build that is configured
# a second time silently loses its AVX2 and NEON code, and with it two thirds of its speed.
set(liboqs_options
    -DCMAKE_BUILD_TYPE=Release
    -DCMAKE_INSTALL_LIBDIR=lib
    -DCMAKE_POSITION_INDEPENDENT_CODE=ON
    -DOQS_BUILD_ONLY_LIB=ON
    -DOQS_DIST_BUILD=ON
    -DOQS_USE_OPENSSL=OFF)
# Several other schemes of this release have had security fixes since.
set(liboqs_schemes KEM_ml_kem_512 KEM_ml_kem_768 KEM_ml_kem_1024 SIG_ml_dsa_44 SIG_ml_dsa_65 SIG_ml_dsa_87
    SIG_falcon_padded_512)

include(liboqs_fixes.cmake)
file(SHA256 ${CMAKE_CURRENT_LIST_DIR}/liboqs_fixes.cmake liboqs_fixes_hash)
# That file holds the version.
file(SHA256 ${LASTBYTE_LIBOQS_SOURCE}/CMakeLists.txt liboqs_source_hash)
string(SHA256 liboqs_key "${liboqs_source_hash} ${liboqs_fixes_hash} ${liboqs_options} ${liboqs_schemes}")
string(SUBSTRING ${liboqs_key} 0 12 liboqs_key)
set(liboqs_prefix ${LASTBYTE_DEPENDENCIES}/liboqs-${liboqs_key})

function(run_cmake)
    cmake_parse_arguments(PARSE_ARGV 0 call "" "" "")
    execute_process(COMMAND ${CMAKE_COMMAND} ${call_UNPARSED_ARGUMENTS}
                    OUTPUT_VARIABLE log ERROR_VARIABLE log RESULT_VARIABLE failed)
    if(failed)
        message(FATAL_ERROR "Building liboqs failed:\n${log}")
    endif()
endfunction()

if(NOT EXISTS ${liboqs_prefix})
    message(NOTICE "Building liboqs")
    set(scratch ${liboqs_prefix}-unfinished)
    file(REMOVE_RECURSE ${scratch})
    file(COPY ${LASTBYTE_LIBOQS_SOURCE}/ DESTINATION ${scratch}/source NO_SOURCE_PERMISSIONS PATTERN .git EXCLUDE)
    fix_liboqs_faults(${scratch}/source)
    run_cmake(-S ${scratch}/source -B ${scratch} -G ${CMAKE_GENERATOR} ${liboqs_options}
              -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} -DCMAKE_INSTALL_PREFIX=${scratch}/installed
              "-DOQS_MINIMAL_BUILD=${liboqs_schemes}")
    run_cmake(--build ${scratch} --target install)
    file(RENAME ${scratch}/installed ${liboqs_prefix})
    file(REMOVE_RECURSE ${scratch})
endif()

add_library(liboqs STATIC IMPORTED GLOBAL)
set_target_properties(liboqs PROPERTIES IMPORTED_LOCATION ${liboqs_prefix}/lib/liboqs.a
                                        INTERFACE_INCLUDE_DIRECTORIES ${liboqs_prefix}/include)
install(FILES ${LASTBYTE_LIBOQS_SOURCE}/LICENSE.txt DESTINATION ${CMAKE_INSTALL_LIBDIR}/ossl-modules
        RENAME liboqs-LICENSE.txt)
