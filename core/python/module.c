/* lastbyte.core._lb25519, whose types are in _lb25519.pyi. */
#include <Python.h>
#include <string.h>

#include "lb25519.h"

enum { KEY_BYTES = 32, SIGNATURE_BYTES = 64 };

/* From this length on, hashing takes long enough that other threads should run meanwhile. */
enum { LONG_MESSAGE_BYTES = 4096 };

typedef struct {
    PyObject base;
    lb_ed25519_key key;
} key_object;

/* Only bytes will do: signing reads a message twice, and one that changed in between would give the key away.
 */
static const uint8_t *any_bytes(PyObject *object, const char *name, size_t *length) {
    if (!PyBytes_Check(object)) {
        PyErr_Format(PyExc_TypeError, "%s must be bytes, not %R", name, Py_TYPE(object));
        return NULL;
    }
    *length = (size_t)PyBytes_Size(object);
    return (const uint8_t *)PyBytes_AsString(object);
}

static const uint8_t *exact_bytes(PyObject *object, const char *name, size_t expected) {
    size_t length = 0;
    const uint8_t *bytes = any_bytes(object, name, &length);
    if (bytes && length != expected) {
        PyErr_Format(PyExc_ValueError, "%s must be %zu bytes long, not %zu", name, expected, length);
        return NULL;
    }
    return bytes;
}

static PyThreadState *let_threads_run(size_t length) {
    return length >= LONG_MESSAGE_BYTES ? PyEval_SaveThread() : NULL;
}

static void resume(PyThreadState *state) {
    if (state) {
        PyEval_RestoreThread(state);
    }
}

static PyObject *backend(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyUnicode_FromString(lb25519_backend());
}

static PyObject *x25519_public_key(PyObject *Py_UNUSED(module), PyObject *argument) {
    const uint8_t *private_key = exact_bytes(argument, "private_key", KEY_BYTES);
    if (!private_key) {
        return NULL;
    }
    uint8_t public_key[KEY_BYTES];
    lb_x25519_public_key(public_key, private_key);
    return PyBytes_FromStringAndSize((const char *)public_key, sizeof public_key);
}

static PyObject *x25519(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *first = NULL, *second = NULL;
    if (!PyArg_UnpackTuple(arguments, "x25519", 2, 2, &first, &second)) {
        return NULL;
    }
    const uint8_t *private_key = exact_bytes(first, "private_key", KEY_BYTES);
    const uint8_t *peer = private_key ? exact_bytes(second, "peer", KEY_BYTES) : NULL;
    PyObject *shared = peer ? PyBytes_FromStringAndSize(NULL, KEY_BYTES) : NULL;
    if (shared && !lb_x25519((uint8_t *)PyBytes_AsString(shared), private_key, peer)) {
        Py_CLEAR(shared);
        PyErr_SetString(PyExc_ValueError, "peer is a point of small order, so the secret would be all zero");
    }
    return shared;
}

static PyObject *ed25519_verify(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *first = NULL, *second = NULL, *third = NULL;
    if (!PyArg_UnpackTuple(arguments, "ed25519_verify", 3, 3, &first, &second, &third)) {
        return NULL;
    }
    size_t signature_length = 0, length = 0;
    const uint8_t *signature = any_bytes(first, "signature", &signature_length);
    const uint8_t *message = signature ? any_bytes(second, "message", &length) : NULL;
    const uint8_t *public_key = message ? exact_bytes(third, "public_key", KEY_BYTES) : NULL;
    if (!public_key) {
        return NULL;
    }
    PyThreadState *state = let_threads_run(length);
    bool valid =
        signature_length == SIGNATURE_BYTES && lb_ed25519_verify(signature, message, length, public_key);
    resume(state);
    return PyBool_FromLong(valid);
}

static PyObject *key_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"seed", NULL};
    PyObject *argument = NULL;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:Ed25519Key", names, &argument)) {
        return NULL;
    }
    const uint8_t *seed = exact_bytes(argument, "seed", KEY_BYTES);
    PyObject *self = seed ? PyType_GenericAlloc(type, 0) : NULL;
    if (self) {
        lb_ed25519_key_from_seed(&((key_object *)self)->key, seed);
    }
    return self;
}

static void key_free(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    explicit_bzero(&((key_object *)self)->key, sizeof(lb_ed25519_key));
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *key_public_key(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBytes_FromStringAndSize((const char *)((key_object *)self)->key.public_key, KEY_BYTES);
}

static PyObject *key_sign(PyObject *self, PyObject *argument) {
    size_t length = 0;
    const uint8_t *message = any_bytes(argument, "message", &length);
    if (!message) {
        return NULL;
    }
    uint8_t signature[SIGNATURE_BYTES];
    PyThreadState *state = let_threads_run(length);
    lb_ed25519_sign(signature, &((key_object *)self)->key, message, length);
    resume(state);
    return PyBytes_FromStringAndSize((const char *)signature, sizeof signature);
}

static PyMethodDef key_methods[] = {
    {"sign", key_sign, METH_O, "sign($self, message, /)\n--\n\nThe 64-byte signature."},
    {0},
};

static PyGetSetDef key_properties[] = {
    {.name = "public_key", .get = key_public_key, .doc = "The 32-byte public key."},
    {0},
};

static PyType_Slot key_slots[] = {
    {Py_tp_doc, "Ed25519Key(seed)\n--\n\nThe signing key for 32 secret random bytes."},
    {Py_tp_new, key_new},
    {Py_tp_dealloc, key_free},
    {Py_tp_methods, key_methods},
    {Py_tp_getset, key_properties},
    {0},
};

static PyType_Spec key_spec = {
    .name = "lastbyte.core.Ed25519Key",
    .basicsize = sizeof(key_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = key_slots,
};

static int add_key_type(PyObject *module) {
    PyObject *type = PyType_FromSpec(&key_spec);
    int status = PyModule_AddObjectRef(module, "Ed25519Key", type);
    Py_XDECREF(type);
    return status;
}

static PyMethodDef functions[] = {
    {"backend", backend, METH_NOARGS, "backend()\n--\n\nThe name of the back end in use."},
    {"x25519_public_key", x25519_public_key, METH_O,
     "x25519_public_key(private_key, /)\n--\n\nThe public key for 32 secret random bytes."},
    {"x25519", x25519, METH_VARARGS,
     "x25519(private_key, peer, /)\n--\n\nThe shared secret. Raises ValueError if it would be all zero."},
    {"ed25519_verify", ed25519_verify, METH_VARARGS,
     "ed25519_verify(signature, message, public_key, /)\n--\n\nWhether the signature is valid."},
    {0},
};

static PyModuleDef_Slot module_slots[] = {{Py_mod_exec, add_key_type}, {0}};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "lastbyte.core._lb25519",
    .m_methods = functions,
    .m_slots = module_slots,
};

PyMODINIT_FUNC PyInit__lb25519(void) {
    return PyModuleDef_Init(&definition);
}
