// The native methods of Core.java. An array that is too short raises Java's own exception.
#include "lastbyte_lb25519_Core.h"

#include <lb25519.h>
#include <string.h>

#define METHOD(name) JNICALL Java_lastbyte_lb25519_Core_##name

_Static_assert(sizeof(lb_ed25519_key) == lastbyte_lb25519_Core_EXPANDED_KEY_BYTES,
               "Core.java and the Rust crate's ffi.rs state this size");

static bool read_array(JNIEnv *java, jbyteArray array, void *bytes, jsize length) {
    (*java)->GetByteArrayRegion(java, array, 0, length, bytes);
    return !(*java)->ExceptionCheck(java);
}

static void write_array(JNIEnv *java, jbyteArray array, const void *bytes, jsize length) {
    (*java)->SetByteArrayRegion(java, array, 0, length, bytes);
}

JNIEXPORT jstring METHOD(backend)(JNIEnv *java, jclass core) {
    return (*java)->NewStringUTF(java, lb25519_backend());
}

JNIEXPORT void METHOD(x25519PublicKey)(JNIEnv *java, jclass core, jbyteArray out, jbyteArray private_array) {
    uint8_t key[32];
    if (read_array(java, private_array, key, sizeof key)) {
        lb_x25519_public_key(key, key);
        write_array(java, out, key, sizeof key);
    }
}

JNIEXPORT jboolean METHOD(x25519)(JNIEnv *java, jclass core, jbyteArray out, jbyteArray private_array,
                                  jbyteArray peer_array) {
    uint8_t secret[32], peer[32];
    bool ok = read_array(java, peer_array, peer, sizeof peer) &&
              read_array(java, private_array, secret, sizeof secret) && lb_x25519(secret, secret, peer);
    if (ok)
        write_array(java, out, secret, sizeof secret);
    explicit_bzero(secret, sizeof secret);
    return ok;
}

JNIEXPORT void METHOD(ed25519Expand)(JNIEnv *java, jclass core, jbyteArray out, jbyteArray seed_array) {
    lb_ed25519_key key;
    if (read_array(java, seed_array, key.secret, 32)) {
        lb_ed25519_key_from_seed(&key, key.secret);
        write_array(java, out, &key, sizeof key);
    }
    explicit_bzero(&key, sizeof key);
}

JNIEXPORT void METHOD(ed25519Sign)(JNIEnv *java, jclass core, jbyteArray out, jbyteArray key_array,
                                   jbyteArray message_array, jint length) {
    lb_ed25519_key key;
    uint8_t signature[64], *message = NULL;
    if (read_array(java, key_array, &key, sizeof key))
        message = (*java)->GetPrimitiveArrayCritical(java, message_array, NULL);
    if (message) {
        lb_ed25519_sign(signature, &key, message, length);
        (*java)->ReleasePrimitiveArrayCritical(java, message_array, message, JNI_ABORT);
        write_array(java, out, signature, sizeof signature);
    }
    explicit_bzero(&key, sizeof key);
}

JNIEXPORT jboolean METHOD(ed25519Verify)(JNIEnv *java, jclass core, jbyteArray signature_array,
                                         jbyteArray key_array, jbyteArray message_array, jint length) {
    uint8_t signature[64], key[32], *message = NULL;
    if (read_array(java, signature_array, signature, sizeof signature) &&
        read_array(java, key_array, key, sizeof key))
        message = (*java)->GetPrimitiveArrayCritical(java, message_array, NULL);
    if (!message)
        return false;
    bool valid = lb_ed25519_verify(signature, message, length, key);
    (*java)->ReleasePrimitiveArrayCritical(java, message_array, message, JNI_ABORT);
    return valid;
}
