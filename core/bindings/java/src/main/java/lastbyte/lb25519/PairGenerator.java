package lastbyte.lb25519;

import static lastbyte.lb25519.Core.EXPANDED_KEY_BYTES;
import static lastbyte.lb25519.Core.KEY_BYTES;

import java.security.GeneralSecurityException;
import java.security.InvalidAlgorithmParameterException;
import java.security.InvalidParameterException;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.KeyPairGeneratorSpi;
import java.security.NoSuchAlgorithmException;
import java.security.Provider;
import java.security.ProviderException;
import java.security.SecureRandom;
import java.security.spec.AlgorithmParameterSpec;
import java.security.spec.EdECPrivateKeySpec;
import java.security.spec.EdECPublicKeySpec;
import java.security.spec.KeySpec;
import java.security.spec.NamedParameterSpec;
import java.security.spec.XECPrivateKeySpec;
import java.security.spec.XECPublicKeySpec;
import java.util.Arrays;

/** Computes key pairs in the core, and returns them as the JDK's own key objects. */
final class PairGenerator extends KeyPairGeneratorSpi {
  private static final int KEY_SIZE = 255;

  private final NamedParameterSpec curve;
  private final KeyFactory factory;
  private SecureRandom random;

  PairGenerator(NamedParameterSpec curve, Provider jdk) throws NoSuchAlgorithmException {
    this.curve = curve;
    this.factory = KeyFactory.getInstance(curve.getName(), jdk);
  }

  @Override
  public void initialize(int keySize, SecureRandom random) {
    if (keySize != KEY_SIZE) {
      throw new InvalidParameterException("The key size must be " + KEY_SIZE);
    }
    this.random = random;
  }

  @Override
  public void initialize(AlgorithmParameterSpec parameters, SecureRandom random)
      throws InvalidAlgorithmParameterException {
    if (!Keys.isCurve(parameters, curve)) {
      throw new InvalidAlgorithmParameterException("The curve must be " + curve.getName());
    }
    this.random = random;
  }

  @Override
  public KeyPair generateKeyPair() {
    if (random == null) {
      random = new SecureRandom();
    }
    byte[] secret = new byte[KEY_BYTES];
    random.nextBytes(secret);
    try {
      return curve == NamedParameterSpec.X25519 ? x25519Pair(secret) : ed25519Pair(secret);
    } catch (GeneralSecurityException cause) {
      throw new ProviderException(cause);
    } finally {
      Arrays.fill(secret, (byte) 0);
    }
  }

  private KeyPair x25519Pair(byte[] secret) throws GeneralSecurityException {
    byte[] publicKey = new byte[KEY_BYTES];
    Core.x25519PublicKey(publicKey, secret);
    return pair(
        new XECPublicKeySpec(curve, Keys.decodeCoordinate(publicKey)),
        new XECPrivateKeySpec(curve, secret));
  }

  private KeyPair ed25519Pair(byte[] seed) throws GeneralSecurityException {
    byte[] key = new byte[EXPANDED_KEY_BYTES];
    Core.ed25519Expand(key, seed);
    byte[] publicKey = Arrays.copyOfRange(key, key.length - KEY_BYTES, key.length);
    Arrays.fill(key, (byte) 0);
    return pair(
        new EdECPublicKeySpec(curve, Keys.decodePoint(publicKey)),
        new EdECPrivateKeySpec(curve, seed));
  }

  private KeyPair pair(KeySpec publicKey, KeySpec privateKey) throws GeneralSecurityException {
    return new KeyPair(factory.generatePublic(publicKey), factory.generatePrivate(privateKey));
  }
}
