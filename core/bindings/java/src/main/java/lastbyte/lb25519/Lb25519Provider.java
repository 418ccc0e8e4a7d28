package lastbyte.lb25519;

import static java.security.spec.NamedParameterSpec.ED25519;
import static java.security.spec.NamedParameterSpec.X25519;

import java.security.NoSuchAlgorithmException;
import java.security.Provider;
import java.security.Security;
import java.util.List;

/**
 * X25519 and Ed25519 on lastbyte's curve core. After {@code Security.insertProviderAt(new
 * Lb25519Provider(), 1)}, the JDK's TLS and certificate checks use it.
 */
public final class Lb25519Provider extends Provider {
  private static final long serialVersionUID = 1L;

  private interface Maker {
    Object make() throws NoSuchAlgorithmException;
  }

  /**
   * Loads the native library.
   *
   * @throws java.security.ProviderException if it cannot run here
   */
  public Lb25519Provider() {
    super("lb25519", "0.1.0", "X25519 and Ed25519 on lastbyte's curve core");
    Core.load();
    for (String name : List.of("XDH", "X25519")) {
      add("KeyAgreement", name, X25519Agreement::new);
      add("KeyPairGenerator", name, () -> new PairGenerator(X25519));
      add("KeyFactory", name, () -> jdk().getService("KeyFactory", name).newInstance(null));
    }
    for (String name : List.of("EdDSA", "Ed25519")) {
      add("Signature", name, () -> new Ed25519Signature(name));
      add("KeyPairGenerator", name, () -> new PairGenerator(ED25519));
      add("KeyFactory", name, () -> jdk().getService("KeyFactory", name).newInstance(null));
    }
  }

  /** Returns the core's back end on this CPU, such as {@code ifma} or {@code adx}. */
  public String backend() {
    return Core.backend();
  }

  static Provider jdk() throws NoSuchAlgorithmException {
    Provider provider = Security.getProvider("SunEC");
    if (provider == null) {
      throw new NoSuchAlgorithmException("lb25519 needs the provider SunEC to read and write keys");
    }
    return provider;
  }

  private void add(String type, String name, Maker maker) {
    List<String> aliases = aliases(name);
    putService(
        new Service(this, type, name, Lb25519Provider.class.getName(), aliases, null) {
          @Override
          public Object newInstance(Object parameter) throws NoSuchAlgorithmException {
            return maker.make();
          }
        });
  }

  /** The object identifiers of RFC 8410. */
  private static List<String> aliases(String name) {
    return switch (name) {
      case "X25519" -> List.of("1.3.101.110", "OID.1.3.101.110");
      case "Ed25519" -> List.of("1.3.101.112", "OID.1.3.101.112");
      default -> List.of();
    };
  }
}
