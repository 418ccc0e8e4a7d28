package lastbyte.lb25519;

import static java.security.spec.NamedParameterSpec.ED25519;
import static lastbyte.lb25519.Core.EXPANDED_KEY_BYTES;
import static lastbyte.lb25519.Core.SIGNATURE_BYTES;

import java.io.ByteArrayOutputStream;
import java.security.AlgorithmParameters;
import java.security.InvalidAlgorithmParameterException;
import java.security.InvalidKeyException;
import java.security.InvalidParameterException;
import java.security.Key;
import java.security.NoSuchAlgorithmException;
import java.security.PrivateKey;
import java.security.ProviderException;
import java.security.PublicKey;
import java.security.Signature;
import java.security.SignatureException;
import java.security.SignatureSpi;
import java.security.interfaces.EdECPrivateKey;
import java.security.interfaces.EdECPublicKey;
import java.security.spec.AlgorithmParameterSpec;
import java.util.Arrays;

/**
 * Ed25519. Parameters, which ask for a prehash or a context, move the work to the JDK's code, with
 * a key of any curve: setting them ties a Signature to this provider, so no other could step in.
 */
final class Ed25519Signature extends SignatureSpi {
  /** Lends its array, which spares a copy. */
  private static final class Message extends ByteArrayOutputStream {
    byte[] array() {
      return buf;
    }
  }

  private final String algorithm;
  private Message message = new Message();
  private Key key;
  private byte[] keyBytes; // expanded for signing, public for verifying
  private Signature withParameters;

  Ed25519Signature(String algorithm) {
    this.algorithm = algorithm;
  }

  @Override
  protected void engineInitSign(PrivateKey key) throws InvalidKeyException {
    if (withParameters != null) {
      withParameters.initSign(key);
      return;
    }
    if (!(key instanceof EdECPrivateKey own && Keys.isCurve(own.getParams(), ED25519))) {
      throw new InvalidKeyException("Not an Ed25519 private key");
    }
    byte[] expanded = new byte[EXPANDED_KEY_BYTES];
    Core.ed25519Expand(expanded, Keys.secret(own.getBytes()));
    start(key, expanded);
  }

  @Override
  protected void engineInitVerify(PublicKey key) throws InvalidKeyException {
    if (withParameters != null) {
      withParameters.initVerify(key);
      return;
    }
    if (!(key instanceof EdECPublicKey peer && Keys.isCurve(peer.getParams(), ED25519))) {
      throw new InvalidKeyException("Not an Ed25519 public key");
    }
    start(key, Keys.encode(peer.getPoint()));
  }

  private void start(Key newKey, byte[] bytes) {
    if (keyBytes != null) {
      Arrays.fill(keyBytes, (byte) 0);
    }
    key = newKey;
    keyBytes = bytes;
    takeMessage();
  }

  private Message takeMessage() {
    Message whole = message;
    message = new Message();
    return whole;
  }

  @Override
  protected void engineUpdate(byte next) throws SignatureException {
    engineUpdate(new byte[] {next}, 0, 1);
  }

  @Override
  protected void engineUpdate(byte[] bytes, int offset, int length) throws SignatureException {
    if (withParameters != null) {
      withParameters.update(bytes, offset, length);
    } else {
      message.write(bytes, offset, length);
    }
  }

  @Override
  protected byte[] engineSign() throws SignatureException {
    if (withParameters != null) {
      return withParameters.sign();
    }
    Message whole = takeMessage();
    byte[] signature = new byte[SIGNATURE_BYTES];
    int length = whole.size();
    Core.ed25519Sign(signature, keyBytes, whole.array(), length);
    return signature;
  }

  @Override
  protected boolean engineVerify(byte[] signature) throws SignatureException {
    if (withParameters != null) {
      return withParameters.verify(signature);
    }
    Message whole = takeMessage();
    if (signature.length != SIGNATURE_BYTES) {
      throw new SignatureException("An Ed25519 signature has " + SIGNATURE_BYTES + " bytes");
    }
    int length = whole.size();
    return Core.ed25519Verify(signature, keyBytes, whole.array(), length);
  }

  @Override
  protected void engineSetParameter(AlgorithmParameterSpec parameters)
      throws InvalidAlgorithmParameterException {
    if (parameters == null) { // as the JDK's TLS passes
      return;
    }
    if (message.size() > 0) {
      throw new InvalidParameterException("Parameters cannot change in the middle of a message");
    }
    if (withParameters != null) {
      withParameters.setParameter(parameters);
      return;
    }
    try {
      Signature signature = Signature.getInstance(algorithm, Lb25519Provider.jdk());
      signature.setParameter(parameters);
      if (key instanceof PrivateKey own) {
        signature.initSign(own);
      } else if (key instanceof PublicKey peer) {
        signature.initVerify(peer);
      }
      withParameters = signature;
    } catch (NoSuchAlgorithmException | InvalidKeyException cause) {
      throw new ProviderException(cause);
    }
  }

  @Override
  @Deprecated
  protected void engineSetParameter(String name, Object value) {
    throw new UnsupportedOperationException();
  }

  @Override
  @Deprecated
  protected Object engineGetParameter(String name) {
    throw new UnsupportedOperationException();
  }

  @Override
  protected AlgorithmParameters engineGetParameters() {
    return null;
  }
}
