package lastbyte.lb25519;

import static java.security.spec.NamedParameterSpec.X25519;
import static lastbyte.lb25519.Core.KEY_BYTES;

import java.security.InvalidAlgorithmParameterException;
import java.security.InvalidKeyException;
import java.security.Key;
import java.security.NoSuchAlgorithmException;
import java.security.SecureRandom;
import java.security.interfaces.XECPrivateKey;
import java.security.interfaces.XECPublicKey;
import java.security.spec.AlgorithmParameterSpec;
import java.util.Arrays;
import javax.crypto.KeyAgreementSpi;
import javax.crypto.SecretKey;
import javax.crypto.ShortBufferException;
import javax.crypto.spec.SecretKeySpec;

/** X25519. It refuses an X448 key, and the JDK then turns to its next provider. */
final class X25519Agreement extends KeyAgreementSpi {
  private byte[] privateKey;
  private byte[] secret;

  @Override
  protected void engineInit(Key key, SecureRandom random) throws InvalidKeyException {
    if (!(key instanceof XECPrivateKey own && Keys.isCurve(own.getParams(), X25519))) {
      throw new InvalidKeyException("Not an X25519 private key");
    }
    privateKey = Keys.secret(own.getScalar());
    secret = null;
  }

  @Override
  protected void engineInit(Key key, AlgorithmParameterSpec parameters, SecureRandom random)
      throws InvalidKeyException, InvalidAlgorithmParameterException {
    if (parameters != null && !Keys.isCurve(parameters, X25519)) {
      throw new InvalidAlgorithmParameterException("The curve must be X25519");
    }
    engineInit(key, random);
  }

  @Override
  protected Key engineDoPhase(Key key, boolean lastPhase) throws InvalidKeyException {
    if (privateKey == null || secret != null || !lastPhase) {
      throw new IllegalStateException("X25519 takes init, then a single, last phase");
    }
    if (!(key instanceof XECPublicKey peer && Keys.isCurve(peer.getParams(), X25519))) {
      throw new InvalidKeyException("Not an X25519 public key");
    }
    byte[] shared = new byte[KEY_BYTES];
    if (!Core.x25519(shared, privateKey, Keys.encode(peer.getU()))) {
      throw new InvalidKeyException("The peer's key has small order");
    }
    secret = shared;
    return null;
  }

  @Override
  protected byte[] engineGenerateSecret() {
    if (secret == null) {
      throw new IllegalStateException("doPhase must come first");
    }
    byte[] shared = secret;
    secret = null;
    return shared;
  }

  @Override
  protected int engineGenerateSecret(byte[] output, int offset) throws ShortBufferException {
    if (secret != null && output.length - offset < KEY_BYTES) {
      throw new ShortBufferException("The secret takes " + KEY_BYTES + " bytes");
    }
    byte[] shared = engineGenerateSecret();
    System.arraycopy(shared, 0, output, offset, KEY_BYTES);
    Arrays.fill(shared, (byte) 0);
    return KEY_BYTES;
  }

  @Override
  protected SecretKey engineGenerateSecret(String algorithm) throws NoSuchAlgorithmException {
    // As in the JDK: the raw secret is no key for a cipher.
    if (!"TlsPremasterSecret".equalsIgnoreCase(algorithm)
        && !"Generic".equalsIgnoreCase(algorithm)) {
      throw new NoSuchAlgorithmException("The algorithm must be TlsPremasterSecret or Generic");
    }
    byte[] shared = engineGenerateSecret();
    SecretKey key = new SecretKeySpec(shared, algorithm);
    Arrays.fill(shared, (byte) 0);
    return key;
  }
}
